import numpy as np
import pytest
from catalogs import catalog_of, cover, write_covers
from pictures import encoded, textured
from PIL import Image, ImageFilter

from whatwhere import ArgumentError, Catalog, CatalogError, Grade
from whatwhere.recognition import quality


def blurred(radius):
    return Image.fromarray(textured(0, 640, 480)).filter(ImageFilter.GaussianBlur(radius))


def plain_with(*corners, side):
    picture = np.full((400, 400, 3), 128, np.uint8)
    for seed, (x, y) in enumerate(corners):
        picture[y : y + side, x : x + side] = textured(seed, side, side)
    return picture


def flavours():
    first, second = textured(50), textured(50)
    second[90:140, 100:220] = textured(51, 120, 50)
    return first, second


@pytest.mark.parametrize(
    ("picture", "level", "reason"),
    [
        (textured(0, 140, 120), "fair", "small (140 x 120 pixels)"),
        (textured(0, 70, 60), "poor", "small"),
        (blurred(3), "fair", "blurred"),
        (blurred(8), "poor", "blurred"),
        (plain_with((30, 30), (340, 50), (200, 340), side=30), "fair", "features"),
        (plain_with((0, 0), side=80), "poor", "bunched"),
        (np.tile(textured(0, 80, 80), (4, 4, 1)), "poor", "repeats"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_says_what_is_wrong(picture, level, reason):
    catalog = Catalog()
    (outcome,) = catalog.add(picture, label="it").outcomes
    assert outcome.grade.level == level
    assert reason in outcome.grade.reasons[0]
    assert catalog.grade("it") == outcome.grade


def test_only_added_pictures_have_a_grade():
    catalog = Catalog()
    assert catalog.add(cover(0), label="it").outcomes[0].grade == Grade("good", ())
    assert catalog.add(cover(0), label="it").outcomes[0].grade is None


@pytest.mark.parametrize("others", [0, 6])
@pytest.mark.parametrize("at_once", [False, True])
def test_twins_of_one_call_name_each_other(tmp_path, others, at_once):
    write_covers(tmp_path, range(others))
    for name, picture in zip(["lemon", "lime"], flavours(), strict=True):
        (tmp_path / f"{name}.png").write_bytes(encoded(picture))
    *rest, lemon, lime = (outcome.grade for outcome in Catalog().add(tmp_path, grade=at_once).outcomes)
    assert rest == [Grade("good")] * others
    assert lemon.level == lime.level == "fair"
    assert "'lime'" in lemon.reasons[0] and "'lemon'" in lime.reasons[0]


def test_views_of_one_object_and_parts_of_another_are_no_twins():
    catalog = catalog_of(range(3))
    catalog.add(flavours(), label="both")
    catalog.add(textured(50)[:170, :170], label="corner")
    assert catalog.grade("both", 0) == catalog.grade("both", 1) == catalog.grade("corner") == Grade("good")


def test_a_grade_follows_the_catalog(tmp_path):
    with Catalog(tmp_path / "shop.ww") as catalog:
        catalog.add(cover(0), label="a")
        (outcome,) = catalog.add(cover(0), label="b", grade=True).outcomes
    catalog = Catalog(tmp_path / "shop.ww")
    assert catalog.grade("a").level == "fair"
    catalog.remove("b")
    assert catalog.grade("a").to_json() == {"level": "good", "reasons": []}
    assert outcome.grade.level == "fair"
    with pytest.raises(CatalogError, match="no object has the label 'b'"):
        catalog.grade("b")
    with pytest.raises(ArgumentError, match="view must be in"):
        catalog.grade("a", 1)


def test_grades_that_nobody_reads_cost_nothing(monkeypatch):
    monkeypatch.setattr(quality, "grade", lambda *_: pytest.fail("graded"))
    assert Catalog().add(cover(0), label="it").added == ["it"]


def on_ground(ground, width, height):
    picture = np.broadcast_to(np.clip(ground, 0, 255)[..., None], (480, 640, 3)).astype(np.uint8)
    picture[60 : 60 + height, 100 : 100 + width] = textured(0, width, height)
    return picture


def wall(grain):
    return np.linspace(150, 185, 640) + np.random.default_rng(0).normal(0, grain, (240, 320)).repeat(
        2, 0
    ).repeat(2, 1)


@pytest.mark.parametrize(
    ("picture", "level", "remedy"),
    [
        (on_ground(wall(1), 280, 240), "fair", "crop"),
        (on_ground(wall(8), 280, 240), "fair", "crop"),
        (on_ground(wall(8), 140, 120), "poor", "crop"),
        (on_ground(wall(8), 500, 400), "good", ""),
        (on_ground(np.array(255), 280, 240), "good", ""),
        (on_ground(np.array(0), 280, 240), "good", ""),
        (textured(0, 640, 480) // 5, "fair", "more light"),
        (textured(0, 640, 480) // 2, "good", ""),
    ],
    ids=["paint", "plaster", "far", "close", "white backdrop", "black backdrop", "dark", "dim"],
)
def test_walls_and_darkness(picture, level, remedy):
    grade = Catalog().add(picture, label="it").outcomes[0].grade
    assert grade.level == level and remedy in "".join(grade.reasons[:1])


def test_a_wall_that_is_masked_out_is_no_fault():
    mask = np.zeros((480, 640), bool)
    mask[60:300, 100:380] = True
    added = Catalog().add(on_ground(wall(8), 280, 240), label="it", mask=mask)
    assert added.outcomes[0].grade == Grade("good")
