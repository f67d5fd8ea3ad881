"""Every feature by name, on the pictures that break others."""

import re
from pathlib import Path

import numpy as np
import pytest
from pictures import textured

from whatwhere.descriptions.tables import Describer
from whatwhere.descriptions.views import draw_description
from whatwhere.feature_registry import FAMILIES

NAMES = [name for members in FAMILIES.values() for name in members]
PHOTO = textured(0, 97, 71)


@pytest.mark.parametrize("name", NAMES)
def test_any_picture_gives_the_same_finite_columns_and_a_drawing(name):
    describer = Describer(name)
    layout = {key: (column.shape[1:], column.dtype) for key, column in describer(PHOTO).items()}
    cut_out = np.dstack([PHOTO, np.zeros(PHOTO.shape[:2], np.uint8)])
    for picture in PHOTO, PHOTO[:1, :1], PHOTO[:1, :64], np.resize(PHOTO, (5000, 3)), PHOTO * 0, cut_out:
        columns = describer(picture)
        assert {key: (column.shape[1:], column.dtype) for key, column in columns.items()} == layout
        assert len({len(column) for column in columns.values()}) == 1
        assert all(np.isfinite(column).all() for column in columns.values())
        assert draw_description(describer, picture, columns).mode == "RGB"


@pytest.mark.parametrize("name", NAMES)
def test_the_form_of_an_array_and_hidden_colours_change_nothing(name):
    describer = Describer(name)
    alpha = np.pad(np.full((51, 77), 255, np.uint8), 10)
    hidden = np.where(alpha[..., None], PHOTO, PHOTO[::-1])
    pairs = (
        (PHOTO, np.asfortranarray(PHOTO[::-1] / 255)[::-1]),
        (np.dstack([PHOTO, alpha]), np.dstack([hidden, alpha])),
    )
    for plain, other in pairs:
        np.testing.assert_equal(describer(other), describer(plain))


def test_the_gallery_shows_every_feature():
    docs = Path(__file__).parents[2] / "docs"
    assert re.findall(r"images/features/(\w+)", (docs / "features/features.md").read_text("utf-8")) == NAMES
    assert {file.stem for file in (docs / "images" / "features").iterdir()} == set(NAMES)
