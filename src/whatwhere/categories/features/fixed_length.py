"""Features set up to give one vector of a fixed length for a `prepared` picture of any shape."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.gradient.hog import felzenszwalb_hog, hog
from whatwhere.appearance.shape.measures import shape_measures
from whatwhere.appearance.shape.moments import hu_moments
from whatwhere.appearance.texture.defects import blemishes
from whatwhere.appearance.texture.haralick import haralick
from whatwhere.appearance.texture.lbp import lbp
from whatwhere.image import Picture, load
from whatwhere.image.resample.resize import resize, resized
from whatwhere.neural.backbones import dino_features
from whatwhere.neural.cells import unit_length

_HOG_SQUARE = 96, 96
_HOG_CELL = 16
_THUMBNAIL = 16, 16
_LBP_SQUARE = 80, 80
_DINO_SQUARE = 140, 140  # Larger is a little more accurate, but more than doubles the time of training.


def completed_lbp(picture: Picture) -> NDArray:
    """Completed LBP histograms at two radii, at full and half size. They are nearly rotation invariant."""
    grey = load(picture)
    parts = [lbp(each, (1, 3), (8, 16), completed=True) for each in (grey, resized(grey, 0.5))]
    return np.concatenate(parts) / 4


def gridded_lbp(picture: Picture) -> NDArray:
    """Upright patterns in 4 x 4 cells, as for faces."""
    return lbp(resize(load(picture).pixels, _LBP_SQUARE), 2, 8, rotation_invariant=False, grid=4) / 16


def haralick_means(picture: Picture) -> NDArray:
    """Haralick's statistics averaged over the directions. Their ranges are not rotation invariant."""
    return haralick(picture, (1, 3), 64).reshape(2, 2, -1)[:, 0]


def defect_ratios(picture: Picture) -> NDArray:
    return blemishes(picture)


def square_hog(picture: Picture) -> NDArray:
    return hog(resize(picture.pixels, _HOG_SQUARE), _HOG_CELL)


def square_felzenszwalb_hog(picture: Picture) -> NDArray:
    return felzenszwalb_hog(resize(picture.pixels, _HOG_SQUARE), _HOG_CELL)


def thumbnail(picture: Picture) -> NDArray:
    return resize(picture.pixels, _THUMBNAIL) / np.float32(255)


def pooled_dino(picture: Picture) -> NDArray:
    """DINOv2's class token and mean cell after layers 9 and 12, with equal weights, as a unit vector."""
    layers = dino_features(resize(picture.pixels, _DINO_SQUARE)[None], (9, 12))
    parts = np.array([(tokens[0], tokens[1:].mean(axis=0)) for (tokens,) in layers])
    return unit_length(unit_length(parts).ravel())


def hu_roots(picture: Picture) -> NDArray:
    """Hu's moments are of degrees 1 to 4 in the normalised ones. These roots bring them to one scale."""
    return abs(hu_moments(picture)) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4], np.float32))


def shape_ratios(picture: Picture) -> NDArray:
    """The measures that are invariant to position, scale and rotation."""
    shape = shape_measures(picture)
    return np.array(
        [shape.circularity, np.log1p(shape.elongation), shape.eccentricity, shape.solidity], np.float32
    )
