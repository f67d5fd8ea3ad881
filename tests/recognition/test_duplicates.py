from functools import partial

import numpy as np
import pytest
from catalogs import catalog_of
from pictures import encoded, place, textured
from PIL import Image, ImageDraw, ImageFont, ImageOps

from whatwhere import Catalog
from whatwhere.recognition.copies import Edit
from whatwhere.recognition.duplicates import find_groups
from whatwhere.recognition.shortlist import shortlist

PICTURE = textured(40)


def resized(picture, width, height):
    return np.array(Image.fromarray(picture).resize((width, height)))


def captioned(picture):
    image = Image.fromarray(picture)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 205, 320, 228), "black")
    draw.text((20, 208), "Greetings from the seaside", "white")
    return np.array(image)


def lettered(picture, text, *heights, opacity=255, outline=0):
    layer = Image.new("RGBA", picture.shape[1::-1])
    for y in heights:
        style = {"stroke_width": outline, "stroke_fill": "black", "font_size": 28, "anchor": "mm"}
        ImageDraw.Draw(layer).text((layer.width / 2, y), text, (255, 255, 255, opacity), **style)
    return np.array(Image.alpha_composite(Image.fromarray(picture).convert("RGBA"), layer).convert("RGB"))


def invoice(total, ink="black"):
    """A form whose print is the same on every page, but for the total."""
    rng, page = np.random.default_rng(0), Image.new("RGB", (1240, 1754), "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(24)
    page.paste(Image.fromarray(PICTURE), (90, 80))
    for y in range(400, 1400, 70):
        draw.text((90, y), "".join(rng.choice(list("abcdefghiklmnoprstu    "), 70)), ink, font)
    draw.text((800, 1500), total, ink, font)
    return page


def scanned(page):
    return page.rotate(0.3, Image.BICUBIC, translate=(15, 19), fillcolor="white")


def patched(picture, *parts):
    result = picture.copy()
    for part in parts:
        result[part] = textured(41)[part]
    return result


def photographed(picture):
    scene = textured(42)
    place(scene, picture, [(4, -6), (322, 5), (312, 236), (-5, 246)])
    return scene


def groups_of(first, second, others=4):
    catalog = catalog_of(range(others))
    catalog.add(first, label="first")
    catalog.add(second, label="second")
    return catalog.duplicates()


COPIES = {
    "the same": PICTURE,
    "halved": resized(PICTURE, 160, 120),
    "enlarged": resized(PICTURE, 1200, 900),
    "cropped": PICTURE[70:210, 30:220],
    "zoomed": resized(PICTURE[6:-6, 8:-8], 320, 240),
    "recompressed": encoded(PICTURE, "JPEG", quality=20),
    "mirrored and cropped": PICTURE[20:, :40:-1],
    "recoloured": PICTURE[..., [1, 0, 2]] // 2 + 60,
    "captioned": captioned(PICTURE),
    "captioned twice": lettered(PICTURE, "WHEN IT WORKS", 20, 220, outline=2),
    "watermarked": lettered(PICTURE, "Stock photo", 120, opacity=128),
    "turned by 90 degrees": np.rot90(PICTURE),
    "turned by 3 degrees": Image.fromarray(PICTURE).rotate(3, Image.BICUBIC),
    "framed": ImageOps.expand(Image.fromarray(PICTURE), (0, 90)),
}
OTHERS = {
    "another photo": photographed(PICTURE),
    "another flavour": patched(PICTURE, np.s_[20:80, 40:180], np.s_[140:220, 150:290]),
    "something moved": patched(PICTURE, np.s_[100:130, 140:180]),
    "the same logo": patched(PICTURE, np.s_[100:], np.s_[:, 130:]),
    "the logo alone": PICTURE[:90, :120],
}


@pytest.mark.parametrize("name", COPIES)
def test_copies(name):
    assert groups_of(PICTURE, COPIES[name]) == [["first", "second"]]
    assert groups_of(COPIES[name], PICTURE) == [["first", "second"]]


@pytest.mark.parametrize("name", OTHERS)
def test_no_copies(name):
    assert groups_of(PICTURE, OTHERS[name]) == []


def test_two_shots_from_one_spot_are_no_copies():
    assert groups_of(PICTURE[:-4, :-6], PICTURE[4:, 6:]) == []


@pytest.mark.parametrize("total", ["Total 184.00", "Total 164.00 PAID", ""])
def test_documents_that_differ_in_any_mark_are_no_copies(total):
    assert groups_of(invoice("Total 164.00"), invoice(total), others=0) == []


@pytest.mark.parametrize("ink", ["black", "silver"])
def test_scans_of_different_documents_are_no_copies(ink):
    assert groups_of(invoice("Total 164.00", ink), scanned(invoice("Total 2931.50", ink)), others=0) == []


@pytest.mark.parametrize(
    "copied", [scanned, lambda page: page.reduce(2), lambda page: encoded(np.array(page), "JPEG", quality=30)]
)
def test_copies_of_a_document(copied):
    page = invoice("Total 164.00")
    assert groups_of(page, copied(page), others=0) == [["first", "second"]]


def test_crops_are_not_chained():
    catalog = Catalog()
    for label, crop in {
        "left": PICTURE[:, :150],
        "middle": PICTURE[:, 70:250],
        "right": PICTURE[:, 170:],
    }.items():
        catalog.add(crop, label=label)
    assert catalog.duplicates() == []


def test_the_keeper_is_whole_bare_and_large_and_each_copy_has_its_kind():
    kinds = {
        "halved": Edit.RESIZED,
        "framed": Edit.FRAMED,
        "captioned twice": Edit.OVERLAID,
        "mirrored and cropped": Edit.MIRRORED | Edit.CROPPED,
        "turned by 3 degrees": Edit.ROTATED | Edit.CROPPED | Edit.FRAMED,
    }
    catalog = Catalog()
    for name in *kinds, "the same":
        catalog.add(COPIES[name], label=name)
    assert [group[:2] for group in find_groups(catalog.snapshot())] == [("the same", kinds)]


def screenshot(page, ink, beside=None):
    screen = Image.new("RGB", (360, 640), page)
    screen.paste(Image.fromarray(PICTURE), (20, 110))
    if beside is not None:
        screen.paste(Image.fromarray(beside), (20, 380))
    for y, text in (10, "9:41"), (60, "A friend"), (600, "12 likes, 3 comments"):
        ImageDraw.Draw(screen).text((20, y), text, ink, font_size=20)
    return screen


@pytest.mark.parametrize(
    ("larger", "expected"),
    [
        (screenshot("white", "black"), ("photo", {"larger": Edit.SCREENSHOT})),
        (screenshot("black", "white"), ("photo", {"larger": Edit.SCREENSHOT})),
        (screenshot("white", "black", beside=textured(41)), ("larger", {"photo": Edit.CROPPED})),
    ],
)
def test_a_photo_is_kept_before_its_screenshot_but_not_before_a_collage(larger, expected):
    catalog = Catalog(neural=False)
    catalog.add(larger, label="larger")
    catalog.add(PICTURE, label="photo")
    assert [group[:2] for group in find_groups(catalog.snapshot())] == [expected]


def test_a_crop_from_a_plain_scene_is_not_kept():
    scene, catalog = screenshot("white", "black"), Catalog(neural=False)
    catalog.add(scene.crop((8, 95, 352, 370)), label="crop")
    catalog.add(scene, label="whole")
    assert [group[:2] for group in find_groups(catalog.snapshot())] == [("whole", {"crop": Edit.CROPPED})]


def test_a_group_may_be_larger_than_a_shortlist(monkeypatch):
    monkeypatch.setattr("whatwhere.recognition.duplicates.shortlist", partial(shortlist, depth=4))
    catalog = catalog_of(range(4))
    for width in range(240, 321, 10):
        catalog.add(resized(PICTURE, width, width * 3 // 4), label=str(width))
    assert catalog.duplicates() == [[str(width) for width in range(240, 321, 10)]]


def test_works_without_an_index():
    assert Catalog().duplicates() == []
    assert groups_of(PICTURE, COPIES["halved"], others=0) == [["first", "second"]]


def test_groups_are_joined_sorted_and_never_removed():
    catalog, calls = catalog_of(range(3)), []
    views = {"z": PICTURE[:, :150], "y": PICTURE[:, 170:], "x": PICTURE, "b": textured(1, 200, 150)}
    for label, view in (views | {"removed": PICTURE}).items():
        catalog.add(view, label=label)
    catalog.add([textured(43), textured(43)[10:]], label="two views")
    catalog.remove("removed")
    assert catalog.duplicates(lambda *call: calls.append(call)) == [["01", "b"], ["x", "y", "z"]]
    assert calls == [(done, 9) for done in range(1, 10)]
    assert len(catalog) == 8


@pytest.mark.parametrize("folder", ["ukbench/images", "grocery/objects", "cereal/objects"])
def test_real_views_and_flavours_are_no_copies(data, folder):
    catalog = Catalog()
    catalog.add(data / folder)
    assert catalog.duplicates() == []
