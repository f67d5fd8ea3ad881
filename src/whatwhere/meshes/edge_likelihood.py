"""The likelihood ratio that a photo's oriented edges give for a projected model, against clutter."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from whatwhere.image import Picture
from whatwhere.image.filters.edges import NORMAL_X, NORMAL_Y, SLOPE, Edgels, X, Y
from whatwhere.simd import kernel

#: Directions, each with a bit. They are even steps of ``dy / (|dx| + |dy|)``, which needs no arctangent.
BINS = 16
#: The log-likelihood ratio of a missing edge, and the unit in which that of a present one is stored.
MISS, GAIN_UNIT = -1.5, 1 / 1024
#: This many pixels along an edge count as one independent observation.
OBSERVATION = 8.0
#: Rooms are full of long straight edges, so an edge's evidence is capped at this many pixels.
MAX_EVIDENCE_LENGTH = 60.0

_EDGE_RECALL = 0.8  # the share of a model's visible edges that a photo shows
_MIN_GRADIENT = 1.2  # grey levels per pixel
_ASIDE, _RUN = np.r_[0, -16:-3:2, 4:17:2], 9  # Clutter is sampled at these offsets, over this many points.
_CHANCE_STEP = 15  # A count of bits, times this, fills a byte.


class OrientedEdgeMap:
    """The `edgels` of a colour `Picture`, and maps of their directions.

    Attributes
    ----------
    bits : (N,) uint16 ndarray
        For each edgel, the bits of its direction and of the two adjacent ones.
    loose, tight : (H, W) int32 ndarray
        Below bit 16, the directions of edges within three pixels, or within one. Above, the log-likelihood
        ratio of a hit, which is lower where edges are dense.
    """

    def __init__(self, picture: Picture) -> None:
        # Two faces of one colour may differ by little, and stressing hue would bury that edge in noise.
        self.edgels = edgels = Edgels(Image.fromarray(picture.pixels), _MIN_GRADIENT, hue_gain=1)
        bits = 0b111 << (direction_bins(-edgels.table[:, NORMAL_Y], edgels.table[:, NORMAL_X]) - 1) % BINS
        self.bits = (bits | bits >> BINS).astype(np.uint16)
        near = _dilated(np.append(self.bits, np.uint16(0)).take(edgels.numbers))
        self.tight, self.loose = _with_gains(near), _with_gains(_dilated(_dilated(near)))

    def gaps(self, pixels: NDArray, normals: NDArray, search_range: int) -> NDArray[np.float64]:
        """How far from (..., 2) `pixels` along their `normals` the best edge lies, or NaN without one."""
        gaps = np.full(pixels.shape[:-1], np.nan)
        rays = np.concatenate([pixels, normals], axis=-1).reshape(-1, 4)
        _find_gaps(self.edgels.table, self.edgels.numbers, rays, search_range, gaps.reshape(-1))
        return gaps

    def evidence(self, places: NDArray, directions: NDArray) -> NDArray[np.float64]:
        """The log-likelihood ratio of an edge at (N, 2) successive places. Outside the photo it is missing.

        Chance is how often the photo has parallel edges beside them, so a facade's lines say little.
        """
        probes = places + _ASIDE[:, None, None] * (directions[:, ::-1] * [-1, 1])
        columns, rows = np.moveaxis(np.rint(probes).astype(np.intp), -1, 0)
        inside = (columns >= 0) & (rows >= 0) & (columns < self.tight.shape[1]) & (rows < len(self.tight))
        is_edge = self.tight[rows * inside, columns * inside] >> direction_bins(*directions.T) & inside
        sums = np.cumsum(np.pad(is_edge[1:].mean(axis=0), (_RUN // 2 + 1, _RUN // 2)))
        return np.where(is_edge[0], _gains((sums[_RUN:] - sums[:-_RUN]) / _RUN), MISS)


def direction_bins(dx: NDArray, dy: NDArray) -> NDArray[np.int32]:
    rise = np.where(dx < 0, -dy, dy) / np.maximum(abs(dx) + abs(dy), 1e-12)
    return ((rise + 1) * (BINS / 2)).astype(np.int32) % BINS


def _dilated(bits: NDArray) -> NDArray:
    padded = np.pad(bits, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def _gains(chances: NDArray) -> NDArray[np.float64]:
    return np.log(_EDGE_RECALL / chances.clip(0.04, _EDGE_RECALL))


def _with_gains(bits: NDArray[np.uint16]) -> NDArray[np.int32]:
    chances = Image.fromarray(np.bitwise_count(bits) * np.uint8(_CHANCE_STEP)).filter(ImageFilter.BoxBlur(15))
    gains = _gains(np.arange(256) / (BINS * _CHANCE_STEP)) / GAIN_UNIT
    return (gains.astype(np.int32) << BINS).take(np.asarray(chances)) | bits


@kernel
def _find_gaps(table: NDArray, numbers: NDArray, rays: NDArray, search_range: int, gaps: NDArray) -> None:
    """Write the offset of the best edge along each (x, y, dx, dy) of `rays` to `gaps`.

    `table` lists the edgels, and `numbers` maps pixels to its rows. Near and strong edges are preferred.
    """
    height, width = numbers.shape
    for ray in range(len(rays)):
        x, y, dx, dy, best = rays[ray, 0], rays[ray, 1], rays[ray, 2], rays[ray, 3], 0.0
        # Two pixels side by side at each step, or the ray would slip through a diagonal edge.
        for step in range(-2 * search_range, 2 * search_range + 2):
            along, aside = step >> 1, (step & 1) - 0.5
            column, row = x + along * dx - aside * dy + 0.5, y + along * dy + aside * dx + 0.5
            if 0 <= column < width and 0 <= row < height and numbers[int(row), int(column)] >= 0:
                edgel = table[numbers[int(row), int(column)]]
                across = abs(edgel[NORMAL_X] * dx + edgel[NORMAL_Y] * dy)
                slope = edgel[SLOPE] * (across - abs(edgel[NORMAL_Y] * dx - edgel[NORMAL_X] * dy))
                gap = (edgel[X] - x) * dx + (edgel[Y] - y) * dy
                strength = slope * math.exp(-4 * (gap / search_range) ** 2)
                if slope > 1 and strength > best:
                    best, gaps[ray] = strength, gap
