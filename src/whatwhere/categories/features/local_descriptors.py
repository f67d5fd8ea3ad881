"""The local descriptors that the encodings take. Each describes a `prepared` picture."""

import numpy as np

from whatwhere import features
from whatwhere.categories.features.inputs import mirrored
from whatwhere.feature_registry import FEATURES
from whatwhere.image import Picture, load
from whatwhere.image.resample.resize import resize
from whatwhere.keypoints.describe.dense_sift import dense_sift
from whatwhere.keypoints.features import Features

DESCRIPTORS = [name for name, spec in FEATURES.items() if spec.dense or spec.matchable]

_MAX_KEYPOINTS = 500
_SIZES = 12, 16, 24, 32, 48  # pixels, of dense SIFT's patches
_STEPS = 6, 4, 6, 8, 6  # pixels, between the patches of each size
_STEPS_IF_SMALL = 3, 4, 3, 4, 6
_MAX_SMALL_AREA = 160**2  # pixels
_MIN_SLOPE = 0.2
_COLOUR_CELL = 6  # pixels
_COLOUR_CELLS = 3  # along a patch's side
# A SIFT descriptor has 4 x 4 cells of 8 directions, of which the first points right.
_RIGHTWARDS = np.tile(np.array([10, 7, 0, -7, -10, -7, 0, 7], np.int32), 16)
_MIRRORED = np.arange(128).reshape(4, 4, 8)[:, ::-1, (4 - np.arange(8)) % 8].ravel()


def describe(name: str, picture: Picture) -> Features:
    """The picture's descriptors of one of the kinds in `DESCRIPTORS`."""
    if dense := FEATURES[name].dense:
        return globals()[dense](picture)
    return getattr(features, name)(picture, _MAX_KEYPOINTS)


def multiscale_dense_sift(picture: Picture) -> Features:
    grey = load(picture)
    steps = _STEPS if grey.pixels.size > _MAX_SMALL_AREA else _STEPS_IF_SMALL
    grids = zip(steps, _SIZES, strict=True)
    return Features.joined([dense_sift(grey, step, size, min_slope=_MIN_SLOPE) for step, size in grids])


def folded_sift(picture: Picture) -> Features:
    """Mirror-invariant dense SIFT: a patch that darkens towards the right is mirrored, with its position.

    That does nearly as well as describing the mirrored picture too, in half the time (Xie, Wang, Lin, Zhang
    and Tian, "RIDE: reversal invariant descriptor enhancement", ICCV 2015).
    """
    # Grids start at the left, so a picture and its mirror image must also agree on which side that is.
    grey = load(picture)
    found = multiscale_dense_sift(min(grey, mirrored(grey), key=lambda view: view.pixels.tobytes()))
    leftwards = np.flatnonzero(np.einsum("ij,j", found.descriptors, _RIGHTWARDS) < 0)
    found.descriptors[leftwards] = found.descriptors.take(leftwards, axis=0).take(_MIRRORED, axis=1)
    found.points[leftwards, 0] = picture.size[0] - 1 - found.points[leftwards, 0]
    return found


def colour_patches(picture: Picture) -> Features:
    """The mean colours of 3 x 3 cells, and the mean deviation from them (after Clinchant et al. 2007)."""
    width, height = picture.size
    grid = width // _COLOUR_CELL, height // _COLOUR_CELL
    means = resize(picture.pixels, grid)
    smooth = resize(means, picture.size)
    deviations = resize(np.maximum(picture.pixels, smooth) - np.minimum(picture.pixels, smooth), grid)
    cells = np.dstack([means, 16 * np.sqrt(deviations, dtype=np.float32)])
    windows = np.lib.stride_tricks.sliding_window_view(cells, (_COLOUR_CELLS,) * 2, axis=(0, 1))
    rows, columns = np.indices(windows.shape[:2], np.float32).reshape(2, -1) + _COLOUR_CELLS / 2
    points = np.stack([columns * (width / grid[0]), rows * (height / grid[1])], axis=1) - 0.5
    return Features(points, np.ones_like(rows), np.zeros_like(rows), windows.reshape(len(rows), -1))
