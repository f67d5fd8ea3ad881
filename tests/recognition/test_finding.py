"""`Catalog.find` on scenes whose truth is known."""

from pathlib import Path

import numpy as np
import pytest
from pictures import corners_of, encoded, place, project, textured
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import whatwhere as ww
from whatwhere.evaluate import evaluate_folder

OBJECTS = {f"object{seed}": textured(seed, 240, 320) for seed in range(8)}
TILTED = [[200, 60], [430, 110], [390, 400], [150, 380]]


def catalog_of(pictures):
    catalog = ww.Catalog()
    for label, picture in pictures.items():
        catalog.add(picture, label=label)
    return catalog


@pytest.fixture(scope="module", params=[3, 8], ids=["matched exactly", "indexed"])
def catalog(request):
    return catalog_of(dict(list(OBJECTS.items())[: request.param]))


def box(x, y, width, height):
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)


def scene_of(*placed, size=(640, 480)):
    scene = textured(100, *size)
    for picture, corners in placed:
        place(scene, picture, corners)
    return scene


def assert_found(detections, expected, tolerance=2.0):
    """Exactly these ``(label, corners)``, in any order."""
    assert sorted(found.label for found in detections) == sorted(label for label, _ in expected)
    for label, corners in expected:
        errors = [abs(found.corners - corners).max() for found in detections if found.label == label]
        assert min(errors) < tolerance


def written(picture, text, place, size, colour="white"):
    canvas = Image.fromarray(picture)
    font = ImageFont.load_default(size)
    ImageDraw.Draw(canvas).text(place, text, colour, font, stroke_width=size // 12, stroke_fill="black")
    return np.array(canvas)


def test_an_object_is_found_with_its_outline_and_transform(catalog):
    [found] = catalog.find(scene_of((OBJECTS["object1"], TILTED)))
    assert_found([found], [("object1", TILTED)], tolerance=1)
    assert 0.99 < found.score <= 1
    np.testing.assert_allclose(project(found.transform, corners_of(OBJECTS["object1"])), found.corners)
    np.testing.assert_allclose(found.box, (150, 60, 430, 400), atol=1)


@pytest.mark.parametrize(
    "scene", [textured(50, 640, 480), np.full((300, 400), 90, np.uint8), np.zeros((1, 1)), np.eye(3, 5000)]
)
def test_nothing_is_found_where_nothing_is(catalog, scene):
    assert catalog.find(scene) == []


def test_an_empty_catalog_finds_nothing_but_still_reads_the_photo():
    assert ww.Catalog().find(OBJECTS["object0"]) == []
    with pytest.raises(ww.ImageError):
        ww.Catalog().find(b"no picture")


def test_objects_of_all_sizes_and_overlapping_instances(catalog):
    expected = [
        ("object0", box(20, 30, 360, 480)),
        ("object1", box(450, 20, 180, 240)),
        ("object1", box(540, 120, 180, 240)),
        ("object2", np.roll(box(500, 450, 120, 90), 1, axis=0)),
    ]
    detections = catalog.find(scene_of(*((OBJECTS[label], at) for label, at in expected), size=(800, 600)))
    assert_found(detections, expected, tolerance=3)
    assert [found.score for found in detections] == sorted(
        (found.score for found in detections), reverse=True
    )


def test_a_full_shelf(catalog):
    expected = [
        (f"object{row}", box(5 + 91 * column, 10 + 130 * row, 90, 120)) for row, column in np.ndindex(3, 10)
    ]
    scene = scene_of(*((OBJECTS[label], at) for label, at in expected), size=(920, 400))
    assert_found(catalog.find(scene), expected)


def test_a_tiny_object_in_a_large_photo(catalog):
    scene = np.array(Image.fromarray(textured(100, 600, 450)).resize((2400, 1800), Image.Resampling.BICUBIC))
    place(scene[760:860, 1560:1660], OBJECTS["object2"], box(20, 10, 45, 60))
    assert_found(catalog.find(scene), [("object2", box(1580, 770, 45, 60))])


@pytest.mark.parametrize("roll", [0, 0.8, 1.9])
def test_a_view_at_75_degrees(catalog, roll):
    def turn(angle):
        return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    corners = box(-150, -200, 300, 400) @ turn(roll) * (np.cos(np.radians(75)), 1) @ turn(0.3 - roll) + (
        320,
        240,
    )
    assert_found(catalog.find(scene_of((OBJECTS["object0"], corners))), [("object0", corners)], tolerance=4)


def with_glare(scene):
    y, x = np.mgrid[:480, :640]
    return (
        (scene + 400 * np.exp(-((x - 300) ** 2 + (y - 200) ** 2) / 9000)[..., None])
        .clip(0, 255)
        .astype(np.uint8)
    )


def half_hidden(scene):
    scene[240:] = textured(60, 640, 240)
    return scene


@pytest.mark.parametrize(
    "spoil",
    [
        lambda scene: scene // 8,
        lambda scene: Image.fromarray(scene).filter(ImageFilter.GaussianBlur(4)),
        lambda scene: Image.fromarray(scene).convert("L"),
        lambda scene: encoded(scene, "JPEG", quality=8),
        lambda scene: scene[:250, :330],
        with_glare,
        half_hidden,
    ],
    ids=["dim", "blurred", "grey", "compressed", "cut off", "glare", "half hidden"],
)
def test_a_poor_photo(catalog, spoil):
    assert_found(
        catalog.find(spoil(scene_of((OBJECTS["object1"], TILTED)))), [("object1", TILTED)], tolerance=6
    )


def test_coordinates_are_those_of_the_upright_originals():
    large = Image.fromarray(OBJECTS["object0"]).resize((1500, 2000))
    photo = Image.fromarray(scene_of((OBJECTS["object0"], TILTED))).resize((2560, 1920))
    exif = Image.Exif()
    exif[0x0112] = 6
    [found] = catalog_of({"large": large}).find(encoded(photo.rotate(90, expand=True), "JPEG", exif=exif))
    np.testing.assert_allclose(found.corners, np.add(TILTED, 0.5) * 4 - 0.5, atol=3)
    np.testing.assert_allclose(project(found.transform, corners_of(np.asarray(large))), found.corners)


def test_a_mirror_image_is_found_on_request_and_marked(catalog):
    left, right = box(20, 60, 240, 320), box(350, 60, 240, 320)
    scene = scene_of((OBJECTS["object0"], left), (OBJECTS["object1"][:, ::-1].copy(), right))
    assert_found(catalog.find(scene), [("object0", left)])
    detections = catalog.find(scene, mirrored=True)
    assert_found(detections, [("object0", left), ("object1", right[[1, 0, 3, 2]])])
    assert {found.label: found.to_json().get("mirrored") for found in detections} == {
        "object0": None,
        "object1": True,
    }


def test_a_symmetric_object_is_not_its_own_mirror_image():
    half = OBJECTS["object0"][:, :120]
    symmetric = np.hstack([half, half[:, ::-1]])
    [found] = catalog_of({"symmetric": symmetric}).find(scene_of((symmetric, TILTED)), mirrored=True)
    assert not found.mirrored


def test_a_mask_limits_the_search(catalog):
    left, right = box(20, 60, 240, 320), box(350, 60, 240, 320)
    mask = np.zeros((480, 640), bool)
    mask[:, 320:] = True
    scene = scene_of((OBJECTS["object0"], left), (OBJECTS["object1"], right))
    assert_found(catalog.find(scene, mask=mask), [("object1", right)])


def flavours():
    pictures = {}
    for label, channel in ("strawberry", 0), ("mint", 1), ("blueberry", 2):
        picture = pictures[label] = OBJECTS["object0"].copy()
        grey = picture[200:300, 40:200].mean(axis=2, keepdims=True)
        picture[200:300, 40:200] = grey * np.where(np.arange(3) == channel, 1, 0.45)
    return pictures


def volumes():
    return {number: written(OBJECTS["object0"], number, (180, 260), 40) for number in "3568"}


@pytest.mark.parametrize("family", [flavours(), volumes()], ids=["flavours", "volumes"])
def test_look_alikes_are_told_apart_under_coloured_light(family):
    catalog = catalog_of(OBJECTS | family)
    catalog.remove("object0")
    for label, picture in family.items():
        scene = (scene_of((picture, TILTED)) * (1, 0.8, 0.55)).astype(np.uint8)
        assert_found(catalog.find(scene), [(label, TILTED)])


def with_logo(picture):
    picture = picture.copy()
    picture[20:140, 20:180] = textured(77, 160, 120)
    return picture


@pytest.mark.parametrize(
    "stamp",
    [
        with_logo,
        lambda picture: written(picture, "2027/01/02 10:31", (150, 320), 36, "orange"),
        lambda picture: written(picture, "STOCK PHOTO", (10, 140), 68),
    ],
    ids=["logo", "date", "watermark"],
)
@pytest.mark.parametrize("blur", [0, 6], ids=["busy", "plain"])
def test_a_shared_stamp_is_not_the_object(stamp, blur):
    one, other = (
        stamp(np.array(Image.fromarray(textured(seed, 480, 360)).filter(ImageFilter.GaussianBlur(blur))))
        for seed in (1, 2)
    )
    catalog = catalog_of({"one": one})
    assert catalog.find(other) == []
    assert [found.label for found in catalog.find(one)] == ["one"]


def test_a_shared_logo_and_shared_margins_are_not_the_object():
    one, other = (
        np.pad(with_logo(textured(seed, 300, 480)), [(0, 0), (90, 90), (0, 0)], constant_values=255)
        for seed in (1, 2)
    )
    assert catalog_of({"one": one}).find(other) == []


@pytest.mark.parametrize(
    "tile",
    [np.kron(np.eye(2), np.full((30, 30), 255)).astype(np.uint8), textured(3, 70, 50)],
    ids=["checkerboard", "motif"],
)
def test_a_repeating_pattern_is_never_placed_a_tile_off(tile):
    wall = np.tile(tile, (12, 12, 1)[: tile.ndim])
    piece = wall[:300, :350]
    catalog = catalog_of({"piece": piece})
    assert catalog.find(wall[17:497, 23:663]) == []
    at = box(120, 80, 350, 300)
    for found in catalog.find(scene_of((np.array(Image.fromarray(piece).convert("RGB")), at))):
        np.testing.assert_allclose(found.box, (120, 80, 470, 380), atol=3)


def test_transparency_marks_the_object():
    y, x = np.mgrid[:320, :240]
    disc = np.hypot(x - 120, y - 160) < 110
    catalog = catalog_of({"disc": np.dstack([OBJECTS["object0"], disc * np.uint8(255)])})
    only_disc = np.where(disc[..., None], OBJECTS["object0"], OBJECTS["object1"])
    only_around = np.where(disc[..., None], OBJECTS["object1"], OBJECTS["object0"])
    around = project(place(textured(0, 640, 480), only_disc, TILTED), box(10.5, 50.5, 219, 219))
    assert_found(catalog.find(scene_of((only_disc, TILTED))), [("disc", around)], tolerance=3)
    assert catalog.find(scene_of((only_around, TILTED))) == []


def test_a_scene_in_depth_is_found_though_no_plane_fits():
    """Twelve patches, each at its own depth, seen from a camera that has moved sideways."""
    known, seen = textured(9, 640, 480), textured(100, 640, 480)
    parallax = np.random.default_rng(0).permutation(12).reshape(3, 4) * 5
    for row, column in np.ndindex(3, 4):
        top, left = 160 * row, 140 * column
        seen[top : top + 160, left + parallax[row, column] :][:, :140] = known[
            top : top + 160, left : left + 140
        ]
    [found] = catalog_of({"street": known}).find(seen)
    assert abs(found.corners - corners_of(known)).max() < 120


def test_the_views_of_one_object_give_one_detection():
    catalog = ww.Catalog()
    wide = textured(5, 360, 320)
    catalog.add([wide[:, :240], wide[:, 40:280], OBJECTS["object3"]], label="box")
    assert [found.label for found in catalog.find(scene_of((wide[:, 20:260].copy(), TILTED)))] == ["box"]
    assert_found(catalog.find(scene_of((OBJECTS["object3"], TILTED))), [("box", TILTED)])


def test_threads_change_nothing(catalog):
    scene = scene_of((OBJECTS["object0"], TILTED), (OBJECTS["object1"], box(500, 300, 60, 80)))
    answers = []
    for threads in 1, 2, 7:
        ww.set_threads(threads)
        answers.append(
            [
                (found.label, found.score, found.corners.tolist())
                for found in catalog.find(scene, thorough=True)
            ]
        )
    ww.set_threads(None)
    assert len(answers[0]) == 2
    assert answers[1:] == answers[:1] * 2


def test_explaining_names_each_candidates_fate():
    family = volumes()
    catalog = catalog_of(
        {"3": family["3"], "8": family["8"], "brand": with_logo(OBJECTS["object4"])}
        | {"absent": OBJECTS["object5"]}
    )
    scene = scene_of(
        (family["8"], box(20, 60, 240, 320)), (with_logo(OBJECTS["object6"]), box(350, 60, 240, 320))
    )
    explanation = catalog.explain(scene)
    assert [found.to_json() for found in explanation.detections] == [
        found.to_json() for found in catalog.find(scene)
    ]
    fates = dict(line.strip().split(": ", 1) for line in explanation.lines[1:])
    assert fates["8"].startswith("found")
    assert fates["3"].startswith("lost to 8")
    assert fates["brand"].startswith("agrees in a small part only")
    assert fates["absent"].startswith(("no pose", "too few matches"))
    assert explanation.picture().width > 640


@pytest.mark.parametrize("name", ["dvds", "books", "paintings"])
def test_real_covers(data, name):
    """One photo in `books` shows another edition, with other lettering (model-labelled)."""
    failures = evaluate_folder(data / name).failures
    missed = {Path(each.query).name for each in failures if not each.is_best_right}
    assert len(missed - {"book097_photo.jpg"}) <= 1


def test_real_shelves(data):
    catalog = ww.Catalog()
    catalog.add(data / "cereal/objects")
    expected = {
        "e1": ["krave-orange", "nesquik-cioccomilk"],
        "m2": ["krave-blue"] * 2 + ["krave-orange", "nesquik-cioccomilk"],
    }
    for photo, labels in expected.items():
        assert sorted(found.label for found in catalog.find(data / f"cereal/queries/{photo}.jpg")) == labels


@pytest.mark.parametrize("seed", [7, 22, 23])
def test_real_covers_that_share_a_fifth_are_not_confused(data, seed):
    """In these, chance lets enough other cells agree at some shift to pass for a solid."""
    covers, logos, streets = (
        sorted((data / folder).iterdir()) for folder in ("dvds/objects", "books/objects", "landmarks/queries")
    )
    random, logo = np.random.default_rng(seed), Image.open(logos[seed]).convert("RGB").resize((180, 180))
    known, other = (Image.open(covers[2 * seed + at]).convert("RGB").resize((340, 480)) for at in (0, 1))
    corner = int(random.integers(160)), int(random.integers(300))
    for cover in known, other:
        cover.paste(logo, corner)
    photo = Image.open(streets[seed]).convert("RGB").resize((800, 600))
    turned = other.convert("RGBA").rotate(random.uniform(-20, 20), Image.Resampling.BICUBIC, expand=True)
    photo.paste(turned, (int(random.integers(400)), int(random.integers(-60, 100))), turned)
    catalog = ww.Catalog()
    catalog.add(known, label="known")
    assert catalog.find(photo) == []
