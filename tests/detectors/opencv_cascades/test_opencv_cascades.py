import pickle
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from cascade_files import WINDOW, current_xml, old_xml, random_stages
from pictures import textured

import whatwhere as ww
from whatwhere.detectors.cascade.scan import scan
from whatwhere.detectors.opencv_cascades import read_cascade
from whatwhere.detectors.opencv_cascades.group_rectangles import group
from whatwhere.errors import ArgumentError, ImageError, ModelError
from whatwhere.image import load

INSTALLED = Path("/usr/share/opencv4")
ASTRONAUT = load(Path(__file__).parents[3] / "examples/objects/astronaut.jpg").pixels
PORTRAIT = ASTRONAUT[30:230, 130:330].copy()
TEXTURE = textured(2, 90, 71)[..., 1].copy()
TEXTS = {
    "haar": current_xml(random_stages(0, "HAAR", 2, stages=6)),
    "lbp": current_xml(random_stages(2, "LBP", 2, stages=3), "LBP"),
    "old": old_xml(random_stages(0, "HAAR", 2, stages=6)),
}
_ABSENT = pytest.mark.skip(reason="needs OpenCV's cascades: apt install opencv-data")
DEBIAN = [pytest.param(path, id=path.stem) for path in sorted(INSTALLED.glob("*cascades/*.xml"))]


@pytest.fixture
def written(tmp_path):
    def write(text, name="haarcascade_blob.xml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def blobs(written):
    return read_cascade(written(TEXTS["lbp"]))


@pytest.fixture(scope="module")
def faces():
    if not (path := INSTALLED / "haarcascades/haarcascade_frontalface_alt2.xml").exists():
        pytest.skip(_ABSENT.kwargs["reason"])
    return read_cascade(path)


def rectangles(detections):
    """OpenCV's ``x, y, width, height`` and its count of neighbours."""
    found = [(*each.box, round(4 * each.score / (1 - each.score))) for each in detections]
    return sorted((x0 + 0.5, y0 + 0.5, x1 - x0, y1 - y0, count) for x0, y0, x1, y1, count in found)


def opencvs(path, pixels, **options):
    boxes, counts = cv2.CascadeClassifier(str(path)).detectMultiScale2(pixels, **options)
    return sorted(
        (*box, count) for box, count in zip(np.array(boxes).tolist(), np.ravel(counts), strict=True)
    )


@pytest.mark.parametrize("path", DEBIAN or [pytest.param(None, marks=_ABSENT)])
def test_each_of_debians_cascades_finds_what_opencv_does(path, written):
    # Few of them find anything in one small picture, so they are also tried with only their first stages.
    text = path.read_text()
    ends = [found.end() for found in re.finditer(r"</weakClassifiers>\s*</_>|</next>\s*</_>", text)]
    short = written(text[: ends[3]] + text[ends[-1] :])
    pixels = PORTRAIT[20:150, 20:180].copy()
    for file in path, short:
        detector = ww.load(file)
        ours, theirs = rectangles(detector.detect(pixels, 1 / 3)), opencvs(file, pixels, minNeighbors=1)
        assert ours == theirs
    assert theirs


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("neighbours", [1, 2, 3, 6])
def test_min_score_is_opencvs_min_neighbours(written, name, neighbours):
    path = written(TEXTS[name])
    expected = opencvs(path, TEXTURE, minNeighbors=neighbours)
    assert expected
    assert rectangles(read_cascade(path).detect(TEXTURE, (neighbours + 1) / (neighbours + 5))) == expected


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"scale_step": 1.23}, {"scaleFactor": 1.23}),
        ({"min_size": 20}, {"minSize": (23, 18)}),
        ({"min_size": (15, 15), "max_size": (40, 25)}, {"minSize": (15, 15), "maxSize": (40, 25)}),
        ({"min_size": (29, 23), "max_size": (29, 23)}, {"minSize": (29, 23), "maxSize": (29, 23)}),
    ],
)
def test_defaults_and_options_are_opencvs(written, ours, theirs):
    path = written(current_xml(random_stages(0, "LBP"), "LBP"))
    assert rectangles(read_cascade(path).detect(TEXTURE, **ours)) == opencvs(path, TEXTURE, **theirs) != []


@pytest.mark.parametrize("seed", range(5))
def test_grouping_is_opencvs(seed):
    random = np.random.default_rng(seed)
    boxes = random.integers([0, 0, 10, 10], [300, 300, 120, 120], (150, 4)).repeat(
        random.integers(1, 9, 150), 0
    )
    boxes += random.integers(0, 9, boxes.shape)
    for threshold in 1, 2, 3:
        ours, theirs = group(boxes, threshold + 1), cv2.groupRectangles(boxes.tolist(), threshold, 0.2)
        assert sorted(np.column_stack(ours).tolist()) == sorted(np.column_stack(theirs).tolist())


def test_a_face_is_found_in_the_original_pixels(faces):
    (found,) = faces.detect(PORTRAIT)
    assert faces.labels == [found.label] == ["frontalface_alt2"]
    np.testing.assert_allclose(found.box, (46, 35, 144, 133), atol=5)
    np.testing.assert_allclose(found.transform @ (19.5, 19.5, 1), (*found.corners[2], 1))
    (reduced,) = faces.detect(load(PORTRAIT, max_side=100), min_size=80)
    np.testing.assert_allclose(reduced.box, found.box, atol=6)
    assert faces.detect(PORTRAIT, min_size=500) == faces.detect(PORTRAIT, max_size=5) == []


def test_real_faces_are_opencvs(data, faces):
    for file in sorted((data / "dlib_faces/test").glob("*.jpg"))[:2]:
        pixels = load(file).pixels
        expected = opencvs(INSTALLED / "haarcascades/haarcascade_frontalface_alt2.xml", pixels)
        assert rectangles(faces.detect(file)) == expected != []


def test_a_low_threshold_adds_doubtful_ones_after_the_rest(blobs):
    sure, doubtful = blobs.detect(TEXTURE), blobs.detect(TEXTURE, min_score=0.01)
    assert [each.box for each in doubtful[: len(sure)]] == [each.box for each in sure] != []
    scores = [each.score for each in doubtful]
    assert scores == sorted(scores, reverse=True) and scores[-1] == 0.2
    assert blobs.detect(TEXTURE, 1) == []


def test_a_mask_keeps_those_whose_centre_it_allows(blobs):
    mask = np.zeros(TEXTURE.shape, bool)
    mask[:, 45:] = True
    everywhere = rectangles(blobs.detect(TEXTURE, 0.01))
    expected = [each for each in everywhere if each[0] + each[2] / 2 >= 45]
    assert rectangles(blobs.detect(TEXTURE, 0.01, mask=mask)) == expected
    assert 0 < len(expected) < len(everywhere)


def test_many_pictures_threads_and_other_processes_agree(blobs):
    expected = rectangles(blobs.detect(TEXTURE, 0.01))
    ww.set_threads(3)
    try:
        assert rectangles(blobs.detect(TEXTURE, 0.01)) == expected
        good, bad = pickle.loads(pickle.dumps(blobs)).detect_many([TEXTURE, b"junk"], min_score=0.01)
    finally:
        ww.set_threads(None)
    assert rectangles(good) == expected and isinstance(bad, ImageError)


@pytest.mark.parametrize("name", ["haar", "lbp"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), WINDOW[::-1], (10, 700), (700, 13)])
def test_odd_pictures_give_boxes_within_them(written, name, shape):
    detector = read_cascade(written(TEXTS[name]))
    for pixels in np.zeros(shape), np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]:
        for x, y, width, height, _ in rectangles(detector.detect(pixels, 0.01)):
            assert 0 <= x < x + width <= shape[1] and 0 <= y < y + height <= shape[0]


@pytest.mark.parametrize(
    "options",
    [
        {"min_score": 3},
        {"min_score": np.nan},
        {"scale_step": 1},
        {"scale_step": np.inf},
        {"min_size": -1},
        {"min_size": "30"},
        {"max_size": (1, 2, 3)},
        {"min_size": 40, "max_size": 30},
    ],
)
def test_bad_options_are_named(blobs, options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        blobs.detect(TEXTURE, **options)


def test_content_decides_and_comments_may_be_no_valid_xml(written, blobs):
    comment = b"<!------ (c) J\xfcrgen -- " + b"licence " * 999 + b"------>\r\n<opencv_storage>"
    detector = ww.load(written(TEXTS["lbp"].encode().replace(b"<opencv_storage>", comment), "cells.model"))
    assert detector.labels == ["cells"] and blobs.labels == ["blob"]
    assert rectangles(detector.detect(TEXTURE)) == rectangles(blobs.detect(TEXTURE))
    assert read_cascade(written(TEXTS["lbp"]), label="cell").labels == ["cell"]


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("haar", "HAAR", "HOG", "only HAAR and LBP .* 'HOG'"),
        ("haar", "</features>.*", "", "not valid XML"),
        ("haar", "<cascade>.*</cascade>", "<camera/>", "not an OpenCV cascade"),
        ("haar", "<width>13", "<width>9", "lie in the window"),
        ("haar", "<width>13", "<width>13.5", "whole numbers"),
        ("haar", "<width>13", "<width>99999", "at most 65536 pixels"),
        ("haar", "<height>10</height>", "", "<height> is missing"),
        ("haar", r"<rects><_>\d+", "<rects><_>-1", "negative"),
        ("haar", "<rects>", "<rects>" + "<_>0 0 1 1 1</_>" * 2, "up to 3 rectangles"),
        ("haar", "-0.0625", "nan", "finite"),
        ("haar", "-0.0625", "1e39", "finite"),
        ("haar", "-0.0625", "-0,0625", "-0,0625"),
        ("haar", "<internalNodes>[^<]*", "<internalNodes>0 -1 999 0.5", "no feature 999"),
        ("haar", "<internalNodes>[^<]*", "<internalNodes>0 -7 0 0.5", "no leaf 7"),
        ("haar", "<internalNodes>[^<]*", "<internalNodes>0 1 0 0.5", "a node of its tree"),
        ("haar", "<internalNodes>[^<]*", "<internalNodes>0 1 0 0.5 1 -1 0 0.5", "lead on"),
        ("haar", "<internalNodes>[^<]*", "<internalNodes>", "each has a node"),
        ("haar", "<weakClassifiers>.*?</weakClassifiers>", "<weakClassifiers/>", "each stage has"),
        ("lbp", "<rect>[^<]*", "<rect>0 0 5 1", "lie in the window"),
        ("lbp", "<rect>[^<]*", "<rect>0 0 1431655766 1", "lie in the window"),
        ("lbp", "</internalNodes>", " 1</internalNodes>", "11 numbers"),
        ("old", "_node>1", "_node>0", "after its parent"),
        ("old", "<stages>.*</stages>", "<stages/>", "there are trees"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(written, name, pattern, replacement, message):
    with pytest.raises(ModelError, match=f"haarcascade_blob.xml: .*{message}"):
        ww.load(written(re.sub(pattern, replacement, TEXTS[name], count=1, flags=re.DOTALL)))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(ModelError, match="No such file"):
        read_cascade(tmp_path / "absent.xml")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["HAAR", "LBP", "old"])
def test_a_mutated_file_is_refused_or_reads_only_within_its_window(written, kind):
    stages = random_stages(1, "LBP" if kind == "LBP" else "HAAR", nodes=2, stages=1)
    text = old_xml(stages) if kind == "old" else current_xml(stages, kind)
    spans = [found.span() for found in re.finditer(r"-?\d[\d.]*|<(\w+)>[^<]*</\1>(?=.{9}<)", text)]
    words = [
        "",
        "0",
        "1",
        "2",
        "-1",
        "9",
        "14",
        "256",
        "0.5",
        "2147483647",
        "-2147483648",
        "3e38",
        "inf",
        "1 1",
    ]
    random, read = np.random.default_rng(0), 0
    for _ in range(300):
        start, stop = spans[random.integers(len(spans))]
        try:
            detector = read_cascade(written(text[:start] + random.choice(words) + text[stop:]))
        except ModelError:
            continue
        # Even without bounds checks, a read outside the window shows as an answer that depends on the rest.
        (width, height), cascade = detector.cascade.window, detector.cascade
        alone = random.integers(0, 256, (height, width), np.uint8)
        amid = random.integers(0, 256, (height + 6, width + 40), np.uint8)
        amid[3:-3, 20:-20] = alone
        positions, margins = scan(cascade, amid)
        assert margins[(positions == (20, 3)).all(axis=1)].tolist() == scan(cascade, alone)[1].tolist()
        read += 1
    assert 30 < read < 270
