import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from catalogs import catalog_of, cover, found
from pictures import encoded, place, project, textured
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from silhouettes import blob, drawn, posed

import whatwhere as ww
from whatwhere.outlines.model import ShapeModel

FIXTURES = Path(__file__).parents[1] / "catalog/fixtures"
MAGENTA = 230, 30, 200


def polygon(*corners):
    return drawn(np.array(corners[::2]) + 1j * np.array(corners[1::2]))


def lettering(text):
    canvas = Image.new("L", (201, 201))
    ImageDraw.Draw(canvas).text((100, 100), text, 255, ImageFont.load_default(150), "mm", stroke_width=4)
    return np.array(canvas)


SHAPES = {
    "blob": drawn(posed(blob(1))),
    "other blob": drawn(posed(blob(2))),
    "bracket": polygon(20, 20, 80, 20, 80, 130, 140, 130, 140, 180, 20, 180),
    "arrow": polygon(15, 75, 105, 75, 105, 30, 185, 100, 105, 170, 105, 125, 15, 125),
    "E": lettering("E"),
    "F": lettering("F"),
    "logo": lettering("a?"),
}


@cache
def shapes():
    catalog = ww.Catalog()
    for label, picture in SHAPES.items():
        catalog.add(picture, label=label)
    return catalog


def painted(shape, colour=MAGENTA):
    return np.dstack([np.full((*shape.shape, 3), colour, np.uint8), shape])


def quad(x=200, y=150, side=200, angle=0.5, taper=0.0):
    corners = np.array([-1 - 1j + taper, 1 - 1j - taper, 1 + 1j, -1 + 1j]) * side / 2 * np.exp(1j * angle)
    return np.column_stack([corners.real + x, corners.imag + y])


def scene_of(*placements, size=(400, 300)):
    scene = textured(77, *size)
    return scene, [place(scene, picture, corners) for picture, corners in placements]


def error(detection, truth, shape):
    """The largest, over the shape itself."""
    points = np.argwhere(shape > 127)[::20, ::-1]
    return np.hypot(*(project(detection.transform, points) - project(truth, points)).T).max()


@pytest.mark.parametrize(
    ("label", "corners", "colour"),
    [
        ("blob", quad(), MAGENTA),
        ("other blob", quad(side=70, angle=4), (0, 250, 0)),
        ("bracket", quad(side=260, angle=3.1), (255, 255, 255)),
        ("blob", quad(angle=2, taper=0.2), (0, 0, 0)),
        ("E", quad(angle=5), MAGENTA),
        ("F", quad(angle=5), MAGENTA),
        ("logo", quad(angle=1), (0, 0, 255)),
    ],
    ids=["turned", "small", "large", "slanted", "with more", "with less", "several parts"],
)
def test_a_shape_is_found_in_clutter(label, corners, colour):
    scene, (truth,) = scene_of((painted(SHAPES[label], colour), corners))
    (detection,) = shapes().find(encoded(scene, "JPEG", quality=85))
    assert detection.label == label and 0.5 <= detection.score < 1
    assert error(detection, truth, SHAPES[label]) < 2.5
    inside = np.argwhere(SHAPES[label] > 127)[:, ::-1]
    (left, top), (right, bottom) = inside.min(axis=0), inside.max(axis=0)
    around = project(truth, np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))
    np.testing.assert_allclose(detection.corners, around, atol=4)
    gaps = np.linalg.norm(detection.outline[:, None] - project(truth, inside[::3]), axis=2).min(axis=1)
    assert detection.basis == "outline" and gaps.max() < 5
    assert abs(project(truth, detection.matches.in_reference) - detection.matches.in_photo).max() < 2.5


def outlined(shape):
    image = Image.fromarray(shape)
    return np.asarray(image.filter(ImageFilter.MaxFilter(3))) - np.asarray(
        image.filter(ImageFilter.MinFilter(3))
    )


def photographed(shape):
    light = np.linspace(0.92, 1.05, 201)[:, None, None]
    pixels = np.where(shape[..., None], (90, 100, 120), (215, 205, 190)) * light
    noisy = (pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)).astype(np.uint8)
    return encoded(Image.fromarray(noisy).filter(ImageFilter.GaussianBlur(0.8)), "JPEG")


BLOB = SHAPES["blob"]


@pytest.mark.parametrize(
    ("picture", "mask", "shown"),
    [
        (255 - BLOB, None, BLOB),
        (painted(BLOB, (0, 0, 0)), None, BLOB),
        (painted(BLOB, (255, 255, 255)), None, BLOB),
        (np.dstack([np.where(BLOB[..., None], np.uint8(90), textured(1, 201, 201)), BLOB]), None, BLOB),
        (np.full_like(BLOB, 128), BLOB, BLOB),
        (photographed(BLOB), None, BLOB),
        (255 - outlined(BLOB), None, outlined(BLOB)),
    ],
    ids=["dark", "alpha", "white", "cut-out", "mask", "photo", "line drawing"],
)
def test_every_kind_of_plain_picture_is_a_reference(picture, mask, shown):
    catalog = ww.Catalog()
    assert catalog.add(picture, label="it", mask=mask).outcomes[0].grade == ww.Grade("good")
    scene, (truth,) = scene_of((painted(shown), quad()))
    (detection,) = catalog.find(scene)
    assert error(detection, truth, BLOB) < 3.5


def test_instances_are_found_beside_textured_objects_and_partly_hidden():
    catalog = catalog_of(range(5))
    catalog.add(BLOB, label="blob")
    scene, _ = scene_of(
        (painted(BLOB), quad(100, 100, 150)),
        (painted(BLOB, (0, 255, 255)), quad(120, 290, 170, 3)),
        (textured(2, 200, 150), quad(380, 200, 200, 0)),
        size=(520, 400),
    )
    scene[:80, :100] = textured(5, 100, 80)
    assert sorted(each.label for each in catalog.find(scene)) == ["02", "blob", "blob"]
    lower_half = np.indices(scene.shape[:2])[0] > 190
    assert [each.box[1] > 150 for each in catalog.find(scene, mask=lower_half) if each.label == "blob"] == [
        True
    ]


def test_a_small_shape_is_found_in_a_large_photo():
    photo = np.array(Image.fromarray(textured(3, 300, 100)).resize((2400, 800)))
    photo[300:360, 500:560][np.asarray(Image.fromarray(BLOB).resize((60, 60))) > 127] = MAGENTA
    catalog = ww.Catalog()
    catalog.add(BLOB, label="blob")
    (detection,) = catalog.find(photo)
    rows, columns = np.nonzero((photo == MAGENTA).all(axis=2))
    np.testing.assert_allclose(detection.box, (columns.min(), rows.min(), columns.max(), rows.max()), atol=3)


def test_colour_decides_between_equal_outlines():
    catalog, colours = ww.Catalog(), {"red": (220, 20, 20), "blue": (20, 20, 220)}
    for label, colour in colours.items():
        catalog.add(painted(BLOB, colour), label=label)
    assert "'red'" in catalog.grade("blue").reasons[0]
    for label, colour in colours.items():
        assert [each.label for each in catalog.find(scene_of((painted(BLOB, colour), quad()))[0])] == [label]


@pytest.mark.parametrize(
    "photo",
    [
        textured(1),
        scene_of((painted(drawn(posed(blob(3)))), quad()))[0],
        *map(np.zeros, [(1, 1), (64, 1), (3, 5000), (99, 99)]),
    ],
    ids=["clutter", "another shape", "1 x 1", "64 x 1", "3 x 5000", "constant"],
)
def test_nothing_is_found_where_nothing_is(photo):
    assert shapes().find(photo) == []
    assert len(shapes().search(photo, 3)) == 3


def test_mirror_images_are_reported_on_request_and_symmetric_shapes_once():
    scene, _ = scene_of(
        (painted(BLOB[:, ::-1]), quad(100, 150, 170)), (painted(SHAPES["arrow"]), quad(300, 150, 170))
    )
    assert [each.label for each in shapes().find(scene)] == ["arrow"]
    both = shapes().find(scene, mirrored=True)
    assert sorted((each.label, each.mirrored) for each in both) == [("arrow", False), ("blob", True)]


OVAL = (80 - np.hypot(*(np.indices((201, 201)).T * (1, 1.3) - (100, 130)).T)).clip(0, 1)


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (np.full((200, 200), 90, np.uint8), "blank"),
        (np.zeros((200, 200, 4), np.uint8), "blank"),
        (np.zeros((1, 1), np.uint8), "tiny"),
        (BLOB // 128 + 100, "faint"),
        (Image.fromarray(BLOB).filter(ImageFilter.GaussianBlur(14)), "blurred"),
        (Image.fromarray(textured(5, 200, 150)).filter(ImageFilter.GaussianBlur(40)), "blurred"),
        (Image.fromarray(textured(0, 600, 400)).filter(ImageFilter.GaussianBlur(20)), "blurred"),
        (textured(3, 64, 64)[:1], "tiny"),
        (OVAL, "told from chance"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hopeless_picture_is_refused(picture, reason):
    with pytest.raises(ww.ImageError, match=reason):
        ww.Catalog().add(picture, label="it")


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (Image.fromarray(BLOB).reduce(3), "small"),
        (Image.fromarray(BLOB).filter(ImageFilter.GaussianBlur(2)), "blurred"),
        (polygon(20, 40, 180, 40, 180, 150, 20, 150), "simple"),
    ],
    ids=["small", "blurred", "simple"],
)
def test_the_grade_says_what_is_wrong(picture, reason):
    grade = ww.Catalog().add(picture, label="it").outcomes[0].grade
    assert grade.level == "fair" and reason in grade.reasons[0]


def test_explaining_ranking_and_posing():
    scene, _ = scene_of((painted(SHAPES["E"], (255, 255, 0)), quad()))
    explanation = shapes().explain(scene)
    assert [each.label for each in explanation.detections] == ["E"]
    assert "E: found" in explanation.lines[1] and "outline" in explanation.lines[1]
    assert any(line.startswith("  F: ") for line in explanation.lines)
    assert explanation.picture().width > 0
    assert shapes().search(scene, 1)[0].label == "E"
    assert shapes().find(scene, width=0.1, camera=500)[0].pose.tilt < 0.3


@pytest.mark.parametrize("side", [120, 420])
def test_a_track_keeps_to_the_outline_over_clutter_and_ends_with_the_object(side):
    tracker, size = ww.Tracker(shapes()), (side + 160, side + 100)
    for step in range(10):
        corners = quad(size[0] / 2 + 4 * min(step, 6), size[1] / 2 - 2 * step, side, 0.5 + 0.02 * step)
        scene, (truth,) = scene_of((painted(SHAPES["E"], (255, 255, 0)), corners), size=size)
        (track,) = tracker.update(scene)
        assert (track.id, track.label) == (1, "E") and error(track, truth, SHAPES["E"]) < 1.5
    assert tracker.update(scene_of(size=size)[0]) == []


def test_instances_of_one_shape_do_not_crowd_each_other_out():
    places = [quad(65 + 115 * (at % 4), 65 + 115 * (at // 4), 100, at) for at in range(12)]
    scene, _ = scene_of(*((painted(BLOB), corners) for corners in places), size=(480, 360))
    assert [each.label for each in shapes().find(scene)] in (["blob"] * 11, ["blob"] * 12)


def rendered(is_inside):
    y, x = np.mgrid[-1.2:1.2:402j, -1.2:1.2:402j]
    return np.asarray(Image.fromarray(is_inside(x, y) * np.uint8(255)).reduce(2))


def test_discs_neither_pass_for_a_round_shape_nor_crowd_out_what_they_hide():
    catalog, disc = ww.Catalog(), rendered(lambda x, y: np.hypot(x, y) < 1)
    fruit = rendered(lambda x, y: (np.hypot(x, y) < 0.85) | (np.hypot(5 * y, x - 0.8) < 0.35))
    half = rendered(lambda x, y: (np.hypot(x, y) < 1) & (y > 0))
    catalog.add(fruit, label="fruit")
    catalog.add(half, label="half")
    scene, _ = scene_of(
        (painted(half), quad(130, 70, 200, 0)),
        (painted(disc, (0, 255, 0)), quad(215, 70, 90)),
        (painted(disc, (255, 255, 0)), quad(90, 260, 150)),
        (painted(disc, (0, 0, 255)), quad(390, 90, 150)),
        (painted(fruit, (0, 255, 255)), quad(330, 260, 170)),
        size=(480, 360),
    )
    assert sorted(each.label for each in catalog.find(scene)) == ["fruit", "half"]


def test_dim_plain_views_are_indexed_and_ranked():
    catalog = ww.Catalog()
    for seed in range(6):
        catalog.add(drawn(posed(blob(seed))) // 8 + 100, label=str(seed))
    catalog.reindex()
    assert catalog.check().ok and catalog.duplicates() == []
    assert catalog.search(BLOB, 2)[0].label == "1"


def rows_of(path, query):
    with closing(sqlite3.connect(path / "manifest.sqlite")) as manifest:
        return manifest.execute(query).fetchall()


def test_a_catalog_changes_its_format_with_its_first_plain_view(tmp_path):
    path = shutil.copytree(FIXTURES / "format-1.ww", tmp_path / "shop.ww")
    writer, reader = ww.Catalog(path), ww.Catalog(path)
    writer.add(cover(9), label="09")
    assert rows_of(path, "PRAGMA user_version") == [(1,)] and reader.find(BLOB) == []
    writer.add(BLOB, label="blob")
    writer.compact()
    assert rows_of(path, "PRAGMA user_version") == [(2,)] and reader.check().ok
    assert [each.label for each in reader.find(BLOB)] == ["blob"] and found(reader, 0) == ["00"]
    writer.remove("blob")
    assert reader.find(BLOB) == []
    writer.compact()
    assert rows_of(path, "SELECT * FROM plain_views") == rows_of(path, "SELECT * FROM outlines") == []


def test_stored_outlines_are_read_and_damaged_ones_traced_again(tmp_path, monkeypatch):
    path, scene = tmp_path / "shapes.ww", scene_of((painted(BLOB), quad()))[0]
    writer = ww.Catalog(path)
    for label in "blob", "E":
        writer.add(SHAPES[label], label=label)
    (expected,), traced, trace = writer.find(scene), [], ShapeModel.of
    monkeypatch.setattr(ShapeModel, "of", lambda figure: traced.append(figure) or trace(figure))

    def traced_by_a_new_reader():
        traced.clear()
        (found,) = ww.Catalog(path).find(scene)
        assert (found.label, found.score) == ("blob", expected.score)
        return len(traced)

    assert traced_by_a_new_reader() == 0
    with closing(sqlite3.connect(path / "manifest.sqlite")) as connection, connection:
        connection.execute(
            "UPDATE outlines SET model = (SELECT model FROM outlines WHERE id = 1) WHERE id = 0"
        )
    assert traced_by_a_new_reader() == 1
    writer.reindex()
    assert traced_by_a_new_reader() == 0


def test_one_large_object_spares_the_outlines_where_plain_views_are_rare():
    catalog = catalog_of(range(24))
    catalog.add(BLOB, label="blob")
    beside, _ = scene_of(
        (painted(BLOB), quad(100, 100, 150)), (textured(2, 200, 150), quad(360, 200, 280, 0)), size=(520, 400)
    )
    alone, _ = scene_of((painted(BLOB), quad(100, 100, 150)), size=(520, 400))

    def labels(scene, **options):
        return sorted(each.label for each in catalog.find(scene, **options))

    assert labels(beside) == ["02"] and labels(alone) == ["blob"]
    assert labels(beside, thorough=True) == ["02", "blob"] and labels(beside, labels=["blob"]) == ["blob"]
    assert catalog.search(alone)[0].label == "blob"
    catalog.remove("23")
    assert labels(beside) == ["02", "blob"]


def test_a_catalog_of_the_second_format_works():
    catalog = ww.Catalog(FIXTURES / "format-2.ww")
    assert [each.label for each in catalog.find(BLOB)] == ["blob"] and found(catalog, 5) == ["Käse"]


def test_a_catalog_of_textured_objects_loads_nothing_for_plain_ones():
    photo = Path(__file__).parents[2] / "examples" / "photo.jpg"
    script = (
        f"import sys, whatwhere as ww; catalog = ww.Catalog(); catalog.add({str(photo)!r}, grade=True);"
        f"catalog.find({str(photo)!r}); catalog.search({str(photo)!r});"
        "print(*(name for name in sys.modules if name in ('whatwhere.outlines', 'scipy.spatial')))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_among_many_shapes_none_is_seen_in_clutter(data):
    catalog = ww.Catalog(neural=False)
    for kind in "pencil", "hammer", "hcircle", "key", "device5":
        catalog.add(data / "mpeg7_shapes" / kind)
    assert catalog.find(data / "books/queries/book101_photo.jpg") == []
    assert catalog.find(data / "mpeg7_shapes/pencil/pencil-11.png")[0].label.startswith("pencil")


@pytest.mark.parametrize("grey", [0, 255])
@pytest.mark.parametrize("text", ["%@%", "&%&%", "a8@g"])
def test_clutter_between_the_parts_of_a_mark_makes_it_no_look_alike(text, grey):
    canvas = Image.new("L", (701, 701))
    ImageDraw.Draw(canvas).text((350, 350), text, 255, ImageFont.load_default(210), "mm", stroke_width=3)
    catalog = ww.Catalog()
    catalog.add(canvas, label=text)
    scene, _ = scene_of((painted(np.array(canvas), (grey,) * 3), quad(side=330)))
    assert [each.label for each in catalog.find(scene)] == [text]
