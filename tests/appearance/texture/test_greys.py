"""What all the texture features promise alike."""

from functools import partial

import numpy as np
import pytest
from pictures import textured

import whatwhere as ww
from whatwhere.appearance.texture.cooccurrence import cooccurrence
from whatwhere.appearance.texture.filter_bank import FilterBank
from whatwhere.appearance.texture.fractal import fractal_dimension
from whatwhere.appearance.texture.gabor import gabor
from whatwhere.appearance.texture.gist import gist
from whatwhere.appearance.texture.haar_wavelets import haar_wavelets
from whatwhere.appearance.texture.haralick import haralick
from whatwhere.appearance.texture.lbp import lbp
from whatwhere.appearance.texture.leung_malik import leung_malik
from whatwhere.appearance.texture.textons import Textons, textons
from whatwhere.errors import ArgumentError

PICTURE = textured(0, 71, 53)
FEATURES = [cooccurrence, fractal_dimension, gabor, gist, haar_wavelets, haralick, lbp, leung_malik, textons]
FEATURES += [partial(lbp, completed=True, grid=3), partial(fractal_dimension, of="outline")]


@pytest.mark.parametrize("feature", FEATURES)
def test_awkward_pictures_give_the_usual_shape(feature):
    random = np.random.default_rng(0)
    pictures = [random.integers(0, 256, shape, dtype=np.uint8) for shape in [(1, 1), (64, 1), (3, 1100)]]
    pictures += [np.full((32, 32), 200, np.uint8), np.zeros((9, 9, 4), np.uint8), PICTURE[::-1, ::2, 0]]
    shape = feature(PICTURE).shape
    for result in map(feature, pictures):
        assert (result.shape, result.dtype) == (shape, np.float32) and np.isfinite(result).all()


@pytest.mark.parametrize("feature", FEATURES)
def test_hidden_pixels_have_no_effect(feature):
    mask = np.hypot(*(np.indices(PICTURE.shape[:2]) - 26)) < 25
    other = np.where(mask[..., None], PICTURE, textured(1, 71, 53))
    expected = feature(PICTURE, mask=mask)
    np.testing.assert_array_equal(feature(other, mask=mask), expected)
    np.testing.assert_array_equal(feature(np.dstack([other, mask * np.uint8(255)])), expected)
    assert not np.array_equal(feature(PICTURE), expected)


@pytest.mark.parametrize("feature", FEATURES)
def test_threads_change_nothing(feature):
    tiles = (4, 4) if feature in (gabor, leung_malik, textons) else (40, 15)
    picture, results = np.tile(PICTURE[..., 0], tiles), []
    try:
        for count in 1, 3:
            ww.set_threads(count)
            results.append(feature(picture))
    finally:
        ww.set_threads(None)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lbp, {"radius": 0}),
        (lbp, {"radius": np.nan}),
        (lbp, {"radius": []}),
        (lbp, {"points": (8, 16)}),
        (lbp, {"points": 32}),
        (lbp, {"uniform": False}),
        (lbp, {"radius": 2, "uniform": False, "grid": 64}),
        (cooccurrence, {"distances": 1.5}),
        (cooccurrence, {"angles": np.inf}),
        (cooccurrence, {"angles": []}),
        (haralick, {"levels": 257}),
        (fractal_dimension, {"of": "coast"}),
        (gabor, {"scales": 1}),
        (gist, {"size": 256}),
        (gist, {"grid": 0}),
        (haar_wavelets, {"levels": 0}),
        (textons, {"dictionary": "brick"}),
        (Textons.train, {"count": 0}),
        (Textons, {}),
        (FilterBank, {}),
    ],
)
def test_bad_arguments_are_refused(function, arguments):
    with pytest.raises(ArgumentError):
        function(PICTURE, **arguments)
