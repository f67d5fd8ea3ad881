"""How a reference and a photo compare in each cell, in edges at two scales and in colour.

These are the inputs of the network in `contradiction`. They are correlations and differences, and say little
about what either picture shows, so that what is learned on made-up prints carries over to real ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.blur_matching import equally_sharp
from whatwhere.verification.colour import log_colours, view_colours
from whatwhere.verification.edge_cells import MARGIN, REACH, compare_cells, edge_field
from whatwhere.verification.reference_template import ScaledTemplate

CELL_SIDE = 8  # pixels
FEATURE_COUNT = 39
#: Where some of the features stand: the share of a cell that is seen, the reference's detail, the edges'
#: similarity, and the reference's chroma there.
SEEN, DETAIL, SIMILARITY, CHROMA = 0, 1, 4, 18

_BLOCK_SIDE = CELL_SIDE // 2
_VEIL_PRIOR = 0.15  # how firmly the veil of glare is taken to be grey
_MAX_CAST = 0.6  # in log chromaticity. No light is more coloured, once a camera has balanced it.


class Channels(NamedTuple):
    """A picture's greys, and its red, green and blue, which may be coarser."""

    greys: Mipmap
    colours: list[Mipmap]


def cell_features(
    frame: ScaledTemplate, reference: Channels, photo: Channels, matrix: NDArray[np.float64]
) -> NDArray[np.float32]:
    """(rows, columns, `FEATURE_COUNT`) for the cells of `frame`, with the reference at `matrix` in the photo.

    All are 0 in a cell that is not seen.
    """
    to_photo = matrix @ frame.to_reference
    known = reference.greys.view(frame.to_reference, frame.size)[0]
    seen, inside = photo.greys.view(to_photo, frame.size)
    counted = frame.mask & inside
    known, seen = equally_sharp(known, seen, counted)
    fine = compare_cells(edge_field(known), edge_field(seen), counted, CELL_SIDE)
    # At half the size, cells shift twice as far, which tells parallax and creases from another print.
    coarse = compare_cells(
        edge_field(_halved(known)), edge_field(_halved(seen)), _halved_mask(counted), _BLOCK_SIDE
    )

    rows, columns = fine.seen.shape
    from_blocks = np.diag([_BLOCK_SIDE, _BLOCK_SIDE, 1.0])
    from_blocks[:2, 2] = MARGIN + (_BLOCK_SIDE - 1) / 2
    size = 2 * columns, 2 * rows
    known_colours = _by_cell(view_colours(reference.colours, frame.to_reference @ from_blocks, size))
    seen_colours = _by_cell(view_colours(photo.colours, to_photo @ from_blocks, size))
    agreeing = fine.seen * fine.detail * np.square(coarse.best_similarity.clip(0)) + 1e-3 * fine.seen

    features = np.stack(
        [
            *fine[:6],
            fine.shift_x / REACH,
            fine.shift_y / REACH,
            coarse.detail,
            coarse.photo_detail,
            coarse.similarity,
            coarse.best_similarity,
            coarse.shift_x / REACH,
            coarse.shift_y / REACH,
            *_contrasts(known, seen, agreeing),
            *_colour_features(known_colours, seen_colours, agreeing),
            np.full_like(agreeing, np.log(np.count_nonzero(fine.seen) + 1) / 2 - 2.5),
        ],
        axis=-1,
        dtype=np.float32,
    )
    return features * (fine.seen > 0)[..., None]


def _halved(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    """At half the size, with a margin of `MARGIN` again."""
    pairs = (plane[::2] >> 1) + (plane[1::2] >> 1)
    return np.pad((pairs[:, ::2] >> 1) + (pairs[:, 1::2] >> 1), MARGIN // 2, "edge")


def _halved_mask(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    halved = np.zeros((len(mask) // 2 + MARGIN, mask.shape[1] // 2 + MARGIN), bool)
    halved[MARGIN // 2 : -MARGIN // 2, MARGIN // 2 : -MARGIN // 2] = mask[::2, ::2]
    return halved


def _by_cell(blocks: NDArray[np.float32]) -> NDArray[np.float32]:
    """(3, 2 rows, 2 columns) as (3, 4, rows, columns)."""
    return np.stack([blocks[:, row::2, column::2] for row in (0, 1) for column in (0, 1)], axis=1)


def _contrasts(known: NDArray[np.int16], seen: NDArray[np.int16], weights: NDArray) -> list[NDArray]:
    """Each cell's darkest and lightest grey in both planes, against those of the cells that agree."""
    (rows, columns), features = weights.shape, []
    for plane in known, seen:
        bands = plane[MARGIN:-MARGIN, MARGIN:-MARGIN].reshape(rows, CELL_SIDE, -1)
        low = np.ascontiguousarray(bands.min(axis=1).T).reshape(columns, CELL_SIDE, rows).min(axis=1).T
        high = np.ascontiguousarray(bands.max(axis=1).T).reshape(columns, CELL_SIDE, rows).max(axis=1).T
        black, white = (float(np.vdot(each, weights) / (weights.sum() + 1e-9)) for each in (low, high))
        scale = np.float32(1 / (white - black + 12 * GREY_STEP))
        features += [((each - np.float32(black)) * scale - 0.5).clip(-2, 2) for each in (low, high)]
    return features


def _colour_features(known_rgb: NDArray, seen_rgb: NDArray, weights: NDArray) -> list[NDArray]:
    """From the (3, 4, rows, columns) colours of each cell's blocks, and the weight of its agreement."""
    weights = weights / (4 * weights.sum() + 1e-9)
    block_weights = np.tile(weights.ravel(), 4)

    def mean(values: NDArray) -> float:
        return float(values.ravel() @ block_weights)

    known, seen = log_colours(known_rgb), log_colours(seen_rgb)
    known_chroma, neutral = np.hypot(known[1], known[2]), np.exp(2 * known[0] - 11)
    # The light's colour shows best on what is light and neutral in the reference.
    neutral /= 1 + np.square(known_chroma / 0.15)
    cast = np.array([mean(neutral * (seen[axis] - known[axis])) for axis in (1, 2)]) / (mean(neutral) + 1e-9)
    cast *= _MAX_CAST / max(math.hypot(*cast), _MAX_CAST)
    red, blue = seen[1] - float(cast[0]), seen[2] - float(cast[1])

    dot, cross, seen_chroma = (
        red * known[1] + blue * known[2],
        red * known[2] - blue * known[1],
        np.hypot(red, blue),
    )
    saturation = min(max(mean(dot) / (mean(np.square(known_chroma)) + 0.005), 0.2), 2)
    distance = 3 * np.hypot(red - saturation * known[1], blue - saturation * known[2])
    relit, veil_chroma = _relit(known_rgb, seen_rgb, block_weights)
    residual = 3 * np.hypot(*(log_colours(relit)[1:] - seen[1:]))
    norms, tone = (known_chroma + 0.1) * (seen_chroma + 0.1), seen[0] - known[0]
    per_block = [
        *(2 * known_chroma, 2 * seen_chroma, dot / norms, abs(cross) / norms, distance, residual),
        *(tone - mean(tone), seen[0] - 4.8, known[0] - 4.8, 2 * seen[1], 2 * seen[2]),
        (seen_rgb.max(axis=0) - 225).clip(0) / 30,  # A clipped channel changes the hue.
    ]
    colourfulness = min(4 * mean(np.hypot(seen[1] - mean(seen[1]), seen[2] - mean(seen[2]))), 1)
    overall = 2 * math.hypot(*cast), saturation, colourfulness, veil_chroma
    return [
        *(np.add.reduce(per_block, axis=1) / 4),
        *(distance.min(axis=0), distance.max(axis=0), residual.min(axis=0), residual.max(axis=0)),
        *(np.full_like(weights, value) for value in overall),
    ]


def _relit(known: NDArray, seen: NDArray, weights: NDArray) -> tuple[NDArray[np.float32], float]:
    """`known` under each channel's gain and veil that best give `seen`, and how coloured that veil is."""
    x, y = known.reshape(3, -1), seen.reshape(3, -1)
    mean_x, mean_y, xx, xy = (each @ weights for each in (x, y, x * x, x * y))
    gain = (xy - mean_x * mean_y).sum() / ((xx - mean_x**2).sum() + 100)
    grey_veil = (mean_y - gain * mean_x).mean()
    # Least squares for each channel, with its veil drawn towards the grey one.
    target, count = mean_y + _VEIL_PRIOR * grey_veil, 1 + _VEIL_PRIOR
    gains = ((count * xy - mean_x * target) / (count * xx - mean_x**2 + 1)).clip(0.05)
    veils = (target - gains * mean_x) / count
    relit = (x * gains[:, None] + veils[:, None]).clip(0, 255).reshape(known.shape)
    return relit, min(float(np.ptp(veils)) / 40, 3)
