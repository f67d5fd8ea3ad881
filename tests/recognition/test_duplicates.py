import numpy as np
import pytest
from catalogs import catalog_of
from pictures import encoded, place, textured
from PIL import Image, ImageDraw

from whatwhere import Catalog

PICTURE = textured(40)


def resized(picture, width, height):
    return np.array(Image.fromarray(picture).resize((width, height)))


def captioned(picture):
    image = Image.fromarray(picture)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 205, 320, 228), "black")
    draw.text((20, 208), "Greetings from the seaside", "white")
    return np.array(image)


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
}
OTHERS = {
    "another photo": photographed(PICTURE),
    "another flavour": patched(PICTURE, np.s_[20:80, 40:180], np.s_[140:220, 150:290]),
    "the same logo": patched(PICTURE, np.s_[100:], np.s_[:, 130:]),
    "the logo alone": PICTURE[:90, :120],
}


@pytest.mark.parametrize("name", COPIES)
def test_copies(name):
    assert groups_of(PICTURE, COPIES[name]) == [["first", "second"]]


@pytest.mark.parametrize("name", OTHERS)
def test_no_copies(name):
    assert groups_of(PICTURE, OTHERS[name]) == []


def test_two_shots_from_one_spot_are_no_copies():
    assert groups_of(PICTURE[:-4, :-6], PICTURE[4:, 6:]) == []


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
