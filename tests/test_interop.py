"""Conversions, judged by what the other library then does with them."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import supervision
from pictures import textured

import whatwhere as ww
from whatwhere.geometry import transform_points

PICTURE = textured(0, 240, 320)
CORNERS = np.array([[9.5, 19.5], [59.5, 24.5], [54.5, 79.5], [14.5, 69.5]])


def test_keypoints_mean_what_those_of_opencv_mean():
    ours = ww.interop.to_opencv(ww.features.sift(PICTURE))[0]
    theirs = cv2.SIFT_create(enable_precise_upscale=True).detect(PICTURE)
    a, b = (np.array([(*each.pt, each.size, each.angle) for each in side]) for side in (ours, theirs))
    distances = np.linalg.norm(a[:, None, :2] - b[:, :2], axis=2)
    near = distances.min(axis=1) < 0.5
    a, b = a[near], b[distances.argmin(axis=1)[near]]
    assert len(a) > 50
    assert np.median(a[:, 2] / b[:, 2]) == pytest.approx(1, abs=0.05)
    assert np.median(abs((a[:, 3] - b[:, 3] + 180) % 360 - 180)) < 10


@pytest.mark.parametrize(("name", "norm"), [("sift", cv2.NORM_L2), ("orb", cv2.NORM_HAMMING)])
def test_opencv_matches_our_descriptors_and_they_come_back_unchanged(name, norm):
    a, b = (getattr(ww.features, name)(picture, 200) for picture in (PICTURE, PICTURE[9:, 7:]))
    converted = ww.interop.to_opencv(a)
    pairs = cv2.BFMatcher(norm).match(converted[1], ww.interop.to_opencv(b)[1])
    ours = ww.match(a, b)
    assert len(ours) > 50
    assert [pairs[query].trainIdx for query in ours[:, 0]] == ours[:, 1].tolist()

    back = ww.interop.from_opencv(*converted)
    assert type(back) is type(a)
    for column in "points", "scales", "angles", "descriptors":
        np.testing.assert_allclose(getattr(back, column), getattr(a, column), atol=1e-5)


def test_keypoints_of_opencv_are_described_here():
    corners = ww.interop.from_opencv(cv2.FastFeatureDetector_create().detect(PICTURE))
    assert len(corners) > 20
    assert not corners.angles.any()
    assert ww.features.sift(PICTURE, keypoints=corners).descriptors.shape == (len(corners), 128)
    assert ww.interop.to_opencv(corners)[1] is None
    assert len(ww.interop.from_opencv(*cv2.SIFT_create().detectAndCompute(0 * PICTURE, None))) == 0


@pytest.mark.parametrize("ids", [(), (7, 3)])
def test_detections_go_to_supervision_and_back(ids):
    fields = [("mug", 0.9, CORNERS, np.eye(3)), ("cat", 0.6, CORNERS + 100, np.eye(3))]
    ours = [ww.Track(*each, id=id_) for each, id_ in zip(fields, ids, strict=False)]
    ours = ours or [ww.Detection(*each) for each in fields]
    theirs = ww.interop.to_supervision(ours, ["cat", "dog", "mug"])
    assert theirs.xyxy[0].tolist() == [10, 20, 60, 80]
    assert theirs.class_id.tolist() == [2, 0]
    assert theirs[theirs.confidence > 0.7]["class_name"].tolist() == ["mug"]

    back = ww.interop.from_supervision(theirs)
    assert [each.to_json() for each in back] == [each.to_json() for each in ours]
    np.testing.assert_allclose(transform_points(back[0].transform, [(0, 0), (1, 0), (1, 1), (0, 1)]), CORNERS)


def test_bare_boxes_and_none():
    boxes = supervision.Detections(np.array([[0, 0, 64, 48]]), class_id=np.array([1]))
    (found,) = ww.interop.from_supervision(boxes, ["cat", "dog"])
    assert (found.label, found.score, found.box) == ("dog", 1, (-0.5, -0.5, 63.5, 47.5))
    assert len(ww.interop.to_supervision([])) == 0
    assert ww.interop.from_supervision(supervision.Detections.empty()) == []
    with pytest.raises(ww.ArgumentError, match="'dog'"):
        ww.interop.to_supervision([found], ["cat"])
    with pytest.raises(ww.ArgumentError, match="class 1"):
        ww.interop.from_supervision(boxes, ["cat"])
    boxes["class_name"] = ["fox"]
    assert ww.interop.from_supervision(boxes, ["cat"])[0].label == "fox"


def test_neither_library_is_imported_unasked():
    code = "import sys, whatwhere.interop; sys.exit(bool({'cv2', 'supervision'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("box", [(5, 7, 5, 30), (5, 7, 5, 7), (0, 0, 900, 2)])
def test_a_box_with_little_or_no_area_still_has_its_transform(box):
    (found,) = ww.interop.from_supervision(supervision.Detections(np.array([box], float)))
    corners = transform_points(found.transform, [(0, 0), (1, 0), (1, 1), (0, 1)])
    np.testing.assert_allclose(corners, found.corners, atol=1e-9)
