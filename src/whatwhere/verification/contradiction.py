"""Whether a photo contradicts a reference that it agrees with in part: the test for look-alikes.

A contradiction is a place on the object's surface, sharp and in view, where the reference has one print or
colour and the photo another. Glare, fingers, stickers and handwriting only hide or add, creases and parallax
only move, and a simple mark stays itself in any colour. No threshold on one measure separates these, so a
small convolutional network weighs each cell's `cell_features` against those of its neighbours and of the
whole object. ``benchmarks/calibration/contradiction.py`` trains it.
"""

import math
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.points import transform_points
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.learning.matmul import Affine
from whatwhere.verification.cell_features import (
    CELL_SIDE,
    CHROMA,
    DETAIL,
    SEEN,
    SIMILARITY,
    Channels,
    cell_features,
)
from whatwhere.verification.edge_cells import MARGIN
from whatwhere.verification.reference_template import ReferenceTemplate
from whatwhere.verification.refine import refine_at

#: The sides, in pixels, of a square as large as the compared frame: the least, and the most for two kinds of
#: print.
MIN_SIDE = 64
MAX_SIDE = 176
MAX_SIDE_OF_FINE_PRINT = 400
#: Of the network's 3 x 3 layers.
DILATIONS = 1, 2, 4

_MAX_ENLARGEMENT = 1.25
# Log odds that are added to the network's. Documents and codes are nearly all look-alikes of one another. A
# picture full of detail, such as a painting, a cover or a street, seldom has one, and light and editions
# change it most.
_PRIOR = -0.4
_PRIOR_OF_CODES = 1.2
_PRIOR_OF_PICTURES = -3.2
_PRIOR_OF_AGREEMENT = -1.3  # If all its edges agree, other colours are more likely those of a flash.
_AGREEING_SIMILARITY = 0.45
_MIN_AGREEMENT = 0.88
_RICH_CELLS = 140, 180  # of detail, between which a print becomes such a picture
_RICH_INLIERS = 100, 160  # likewise, for a picture of soft texture
_MIN_CODE_CELLS = 100
_MAX_CODE_CHROMA = 0.05


class Contradiction(NamedTuple):
    """The verdict on one pose."""

    log_odds: float  # that the photo shows another thing
    cells: NDArray[np.float64]  # (N, 4, 2): the corners of the cells that differ, in the photo


def features_at(
    template: ReferenceTemplate,
    colours: list[Mipmap],
    photo: Channels,
    matrix: NDArray[np.float64],
    max_side: int,
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The `cell_features` in as much detail as both pictures have, and their frame's map to the photo."""
    side_in_photo = math.sqrt(area_of(transform_points(matrix, template.corners))) / photo.greys.pixel_size
    side = _MAX_ENLARGEMENT * min(side_in_photo, template.side / template.greys.pixel_size)
    frame = template.draw(min(max(side, MIN_SIDE), max_side), CELL_SIDE)
    matrix = refine_at(template, frame, photo.greys, matrix, is_rough=False).matrix
    return cell_features(frame, Channels(template.greys, colours), photo, matrix), matrix @ frame.to_reference


def contradiction_of(
    template: ReferenceTemplate, features: NDArray[np.float32], to_photo: NDArray[np.float64], inliers: int
) -> Contradiction:
    """Judge what `features_at` gives, for a pose on which so many keypoints agree."""
    log_odds, cell_log_odds = run_network(features)
    first_corners = np.argwhere(cell_log_odds > 0)[:, ::-1] * CELL_SIDE + (MARGIN - 0.5)
    corners = first_corners[:, None] + CELL_SIDE * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return Contradiction(
        log_odds + _prior(template, features, inliers),
        transform_points(to_photo, corners.reshape(-1, 2)).reshape(-1, 4, 2),
    )


def _prior(template: ReferenceTemplate, features: NDArray[np.float32], inliers: int) -> float:
    """How much likelier look-alikes are for this kind of reference than in training, where they were half."""
    seen, detail, chroma, similarity = (features[..., index] for index in (SEEN, DETAIL, CHROMA, SIMILARITY))
    cells = float(np.vdot(seen, detail))
    agrees_throughout = np.vdot(seen * detail, similarity > _AGREEING_SIMILARITY) > _MIN_AGREEMENT * cells
    is_grey = np.vdot(seen, chroma) < _MAX_CODE_CHROMA * seen.sum()
    is_code = cells > _MIN_CODE_CELLS and is_grey and template.is_two_tone
    if is_code or (template.is_fine_print and agrees_throughout):
        return _PRIOR_OF_CODES
    richness = float(max(np.interp(cells, _RICH_CELLS, (0, 1)), np.interp(inliers, _RICH_INLIERS, (0, 1))))
    richness *= template.is_rectangular
    return _PRIOR + richness * (_PRIOR_OF_PICTURES - _PRIOR + _PRIOR_OF_AGREEMENT * bool(agrees_throughout))


def run_network(features: NDArray[np.float32]) -> tuple[float, NDArray[np.float32]]:
    """The log odds of a contradiction anywhere, and in each cell."""
    is_seen, layers = features[..., :1] > 0, _layers()
    count = max(int(is_seen.sum()), 1)

    def dense(name: str, values: NDArray) -> NDArray:
        layer, width = layers[name]
        return layer(values.reshape(-1, values.shape[-1]))[:, :width].reshape(*values.shape[:-1], width)

    def pooled(values: NDArray) -> NDArray:
        return np.concatenate([values.sum(axis=(0, 1)) / count, values.max(axis=(0, 1))])

    hidden = np.maximum(dense("input", features), 0) * is_seen
    for layer, dilation in enumerate(DILATIONS):
        update = dense(f"local{layer}", _neighbourhoods(hidden, dilation)) + dense(
            f"global{layer}", pooled(hidden)
        )
        hidden += np.maximum(update, 0) * is_seen
    summary = np.maximum(dense("summary", pooled(np.maximum(dense("head", hidden), 0) * is_seen)), 0)
    return float(dense("verdict", summary)[0]), np.where(is_seen, dense("cells", hidden), -np.inf)[..., 0]


def _neighbourhoods(values: NDArray[np.float32], dilation: int) -> NDArray[np.float32]:
    """Each cell's values beside those of its eight neighbours at a distance, so that a product convolves."""
    rows, columns, depth = values.shape
    padded = np.zeros((rows + 2 * dilation, columns + 2 * dilation, depth), np.float32)
    padded[dilation:-dilation, dilation:-dilation] = values
    starts = 0, dilation, 2 * dilation
    return np.concatenate([padded[y : y + rows, x : x + columns] for y in starts for x in starts], axis=2)


@cache
def _layers() -> dict[str, tuple[Affine, int]]:
    """Each with its number of outputs."""
    with (resources.files(__package__) / "contradiction.npz").open("rb") as file:
        arrays = dict(np.load(file))
    biases = {name.removesuffix(".bias"): each for name, each in arrays.items() if name.endswith(".bias")}
    return {name: (Affine(arrays[f"{name}.weight"], bias), len(bias)) for name, bias in biases.items()}
