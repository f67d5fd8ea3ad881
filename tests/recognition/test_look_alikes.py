"""What contradicts an object is no answer. What only hides or adds is no contradiction."""

from pathlib import Path

import numpy as np
import pytest
from pictures import place, textured
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage

import whatwhere as ww

OBJECTS = Path(__file__).parents[2] / "examples/objects"


def example(name, size=None):
    picture = Image.open(OBJECTS / f"{name}.jpg").convert("RGB")
    return picture.resize(size) if size else picture


def catalog_of(pictures):
    catalog = ww.Catalog()
    for label, picture in pictures.items():
        catalog.add(picture, label=label)
    return catalog


def photographed(item, seed=0, size=(1100, 900), side=760):
    random = np.random.default_rng(seed)
    grain = ndimage.gaussian_filter(random.normal(0, 50, size[::-1]), (1, 10))
    photo = Image.fromarray((grain[..., None] + (110, 95, 70)).clip(0, 255).astype(np.uint8))
    turned = ImageOps.contain(item.convert("RGBA"), (side, side)).rotate(
        random.uniform(-9, 9), Image.BICUBIC, True
    )
    photo.paste(turned, ((size[0] - turned.width) // 2, (size[1] - turned.height) // 2), turned)
    pixels = (
        ndimage.gaussian_filter(np.asarray(photo, float), (0.6, 0.6, 0))
        * np.linspace(1, 0.8, size[0])[:, None]
    )
    return (pixels + random.normal(0, 2, (*size[::-1], 1))).clip(0, 255).astype(np.uint8)


def labels(detections):
    return [each.label for each in detections]


def words(random, count):
    return " ".join(
        "".join(random.choice(list("aeioulnrstcdhmp"), random.integers(3, 9))) for _ in range(count)
    )


def letter(seed):
    """Letters of one firm share their head and their small print. Seed 0 is the blank form."""
    page, shared, own = (
        Image.new("RGB", (900, 1270), "white"),
        np.random.default_rng(9),
        np.random.default_rng(seed),
    )
    page.paste(example("cat", (170, 115)), (60, 50))
    pen = ImageDraw.Draw(page)
    for row, y in enumerate([*range(50, 170, 24), *range(960, 1200, 24)]):
        pen.text(
            (260 if row < 5 else 60, y),
            words(shared, 7 if row < 5 else 12),
            "black",
            ImageFont.load_default(17),
        )
    for y in range(300, 800, 50):
        pen.line((60, y + 34, 840, y + 34), "black", 2)
        if seed:
            pen.text((70, y), words(own, 6), "black", ImageFont.load_default(20))
    return page


def square_code(seed):
    modules = np.random.default_rng(seed).random((23, 23)) < 0.5
    ring = np.maximum(*abs(np.mgrid[-3:5, -3:5]))
    modules[:8, :8] = corner = (ring == 2) | (ring == 4)
    modules[:8, -8:], modules[-8:, :8] = corner[:, ::-1], corner[::-1]
    return ImageOps.expand(Image.fromarray(modules).convert("L").resize((460, 460), Image.NEAREST), 50, 255)


def bar_code(seed):
    random, picture = np.random.default_rng(seed), Image.new("L", (560, 360), 255)
    pen, widths = ImageDraw.Draw(picture), [1, 1, 1, *random.integers(1, 4, 50), 1, 1, 1]
    for start, width in list(zip(np.cumsum([0, *widths]), widths, strict=False))[::2]:
        pen.rectangle((60 + 4 * start, 40, 59 + 4 * (start + width), 270), 0)
    pen.text(
        (70, 280),
        f"7 310 {random.integers(1000, 9999)} {random.integers(1000, 9999)}",
        0,
        ImageFont.load_default(46),
    )
    return picture


@pytest.mark.parametrize("make", [letter, square_code, bar_code])
def test_only_the_known_members_of_a_family_are_named(make):
    catalog = catalog_of({str(seed): make(seed) for seed in (1, 2, 3)})
    found = [labels(catalog.find(photographed(make(seed), seed))) for seed in range(1, 7)]
    assert found == [["1"], ["2"], ["3"], [], [], []]


def test_writing_on_a_blank_form_only_adds():
    assert labels(catalog_of({"form": letter(0)}).find(photographed(letter(4)))) == ["form"]


def pack(ground=(30, 130, 60), fruit="coffee", flavour="APPLE JUICE"):
    picture = Image.new("RGB", (300, 480), ground)
    picture.paste(example("astronaut", (170, 150)), (65, 20))
    picture.paste(example(fruit, (240, 160)), (30, 290))
    pen = ImageDraw.Draw(picture)
    pen.text((150, 205), "Orchard", "white", ImageFont.load_default(60), "mm", stroke_width=1)
    pen.text((150, 260), flavour, "white", ImageFont.load_default(32), "mm")
    return picture


def test_another_flavour_is_returned_only_on_request_and_explained():
    catalog, photo = (
        catalog_of({"apple": pack()}),
        photographed(pack((200, 40, 40), flavour="CHERRY DRINK"), side=500),
    )
    assert catalog.find(photo) == []
    (found,) = catalog.find(photo, similar=True)
    assert (found.label, found.exact, found.to_json()["exact"]) == (
        "apple",
        False,
        False,
    ) and found.score > 0.5
    explanation = catalog.explain(photo)
    assert (
        explanation.lines[1].startswith("  apple: a look-alike")
        and "where it is marked" in explanation.lines[1]
    )
    assert explanation.detections == [] and explanation.picture().width > 480


def with_sticker(picture):
    pen = ImageDraw.Draw(picture)
    pen.ellipse((170, 300, 270, 370), (255, 225, 20))
    pen.text((220, 335), "1.99", "black", ImageFont.load_default(32), "mm")
    return picture


def with_thumb(picture):
    ImageDraw.Draw(picture).line((-30, 420, 130, 330), (200, 145, 120), 60)
    return picture


def with_glare(picture):
    y, x = np.mgrid[:480, :300]
    glare = 300 * np.exp(-((x - 190) ** 2 + (y - 250) ** 2) / 4000)
    return Image.fromarray((np.asarray(picture) + glare[..., None]).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("spoil", [with_sticker, with_thumb, with_glare, ImageOps.grayscale])
def test_what_hides_a_print_or_its_colour_does_not_contradict_it(spoil):
    (found,) = catalog_of({"apple": pack()}).find(photographed(spoil(pack()), side=500), similar=True)
    assert found.exact and "exact" not in found.to_json()


def test_a_picture_in_other_colours_is_a_look_alike():
    picture = example("astronaut")
    photo = photographed(Image.fromarray(np.asarray(picture)[..., [1, 2, 0]]), side=500)
    assert [each.exact for each in catalog_of({"print": picture}).find(photo, similar=True)] == [False]


def glyph(text):
    picture = Image.new("L", (340, 380), 255)
    ImageDraw.Draw(picture).text((170, 190), text, 0, ImageFont.load_default(300), "mm", stroke_width=14)
    return picture


@pytest.mark.parametrize(("known", "shown"), ["EF", "FE", "LE", "EE"])
def test_a_shape_in_full_view_with_a_part_more_or_less_is_another(known, shown):
    photo = ImageOps.expand(glyph(shown), 150, 255).rotate(20, Image.BICUBIC, fillcolor=255)
    assert labels(catalog_of({known: glyph(known)}).find(photo)) == [known] * (known == shown)


def test_a_picture_and_its_detail_are_each_named_where_they_show():
    whole = example("astronaut")
    pictures = {"whole": whole, "detail": whole.crop((20, 20, 0.75 * whole.width, 0.75 * whole.height))}
    catalog = catalog_of(pictures)
    assert [labels(catalog.find(photographed(each, side=600))) for each in pictures.values()] == [
        ["whole"],
        ["detail"],
    ]


def test_an_object_is_found_beside_a_large_one():
    photo, catalog = Image.new("RGB", (3600, 2700), (140, 140, 135)), ww.Catalog()
    catalog.add(OBJECTS)
    photo.paste(example("astronaut", (1500, 1500)), (200, 600))
    photo.paste(example("coffee", (240, 160)), (2700, 900))
    assert sorted(labels(catalog.find(photo))) == ["astronaut", "coffee"]


@pytest.mark.parametrize(
    ("second", "count"),
    [
        ([[320, 80], [470, 110], [470, 370], [320, 400]], 1),
        ([[320, 80], [560, 80], [560, 400], [320, 400]], 2),
    ],
    ids=["two faces of one box", "two boxes side by side"],
)
def test_the_faces_of_a_box_count_once(second, count):
    faces, catalog, scene = (
        [textured(seed, 240, 320) for seed in (1, 2)],
        ww.Catalog(),
        textured(100, 640, 480),
    )
    catalog.add(faces, label="box")
    place(
        scene,
        faces[0],
        [[130, 100], [320, 80], [320, 400], [130, 380]]
        if count == 1
        else [[80, 80], [320, 80], [320, 400], [80, 400]],
    )
    place(scene, faces[1], second)
    assert labels(catalog.find(scene)) == ["box"] * count


def test_the_box_and_outline_leave_out_a_white_margin():
    shot, scene, mask = (
        Image.new("RGB", (640, 640), "white"),
        Image.fromarray(textured(100, 800, 640)),
        Image.new("L", (260, 480)),
    )
    ImageDraw.Draw(mask).ellipse((0, 0, 259, 479), 255)
    for canvas, corner in (shot, (190, 80)), (scene, (400, 100)):
        canvas.paste(example("coffee", (260, 480)).point(lambda grey: 0.85 * grey), corner, mask)
    (found,) = catalog_of({"egg": shot}).find(scene)
    np.testing.assert_allclose(found.box, (400, 100, 660, 580), atol=5)
    radii = np.hypot(*((found.outline - (529.5, 339.5)) / (130, 240)).T)
    assert 8 < len(radii) < 80 and abs(radii - 1).max() < 0.05
    np.testing.assert_allclose(
        ww.geometry.transform_points(found.transform, [(190, 80)]), [(400, 100)], atol=1.5
    )


def test_a_document_keeps_its_margins():
    page = letter(1)
    (found,) = catalog_of({"page": page}).find(photographed(page))
    np.testing.assert_allclose(found.corners, ww.geometry.outline(found.transform, page.size), atol=0.1)
