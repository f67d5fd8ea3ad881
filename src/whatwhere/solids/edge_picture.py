"""A photo's edges, as evidence for a projected model."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates, uniform_filter

from whatwhere.image import Picture
from whatwhere.image.planes import GREY_STEP, blurred, to_plane

#: Directions, each with a bit. They are even steps of ``dy / (|dx| + |dy|)``, which needs no arctangent.
BINS = 16
#: The log-likelihood ratio of a missing edge, and the unit in which that of a present one is stored.
MISS, GAIN_UNIT = -1.5, 1 / 1024
#: So many pixels along an edge count as one independent observation.
OBSERVATION = 8.0
#: Rooms are full of long straight edges, so one says no more than if it had this many pixels.
LONGEST_WITNESS = 60.0

_SEEN = 0.8  # the share of a model's visible edges that a photo shows
_FAINTEST = 1.2  # grey levels a pixel


class EdgePicture:
    """The gradient of a colour `Picture`'s strongest channel, and maps of its thin edges.

    Attributes
    ----------
    thin : (H, W) uint16 ndarray
        On an edge, the bits of its direction and of the two beside it.
    loose, tight : (H, W) int32 ndarray
        Below bit 16, the directions of edges within three pixels, or within one. Above, what meeting one
        is worth: less where edges crowd.
    """

    def __init__(self, picture: Picture) -> None:
        planes = [blurred(to_plane(picture.pixels[..., channel]), 1.0) for channel in range(3)]
        gradients = np.array([np.gradient(plane.astype(np.float32) / GREY_STEP)[::-1] for plane in planes])
        strongest = np.square(gradients).sum(axis=1).argmax(axis=0)
        self._gradient = np.take_along_axis(gradients, strongest[None, None], axis=0)[0]
        self.thin = self._thin_edges()
        self.tight, self.loose = (_with_gains(_dilated(self.thin, radius)) for radius in (1, 3))

    def slopes(self, places: NDArray, normals: NDArray) -> NDArray[np.float64]:
        """How strongly edges cross the (N, 2) `normals` at the (N, M, 2) `places`."""
        # The sign is dropped first, as neighbouring pixels may follow different channels.
        columns, rows = np.moveaxis(places, -1, 0)
        left, top = np.floor(columns), np.floor(rows)
        total = np.zeros(columns.shape)
        for x, y in (left, top), (left + 1, top), (left, top + 1), (left + 1, top + 1):
            dx, dy = (map_coordinates(each, [y, x], order=0) for each in self._gradient)
            across, along = (
                abs(dx * normals[:, :1] + dy * normals[:, 1:]),
                abs(dy * normals[:, :1] - dx * normals[:, 1:]),
            )
            total += (1 - abs(x - columns)) * (1 - abs(y - rows)) * np.maximum(across - along, 0)
        return total

    def evidence(self, places: NDArray, directions: NDArray) -> NDArray[np.float64]:
        """The log-likelihood ratio of an edge at each of (N, 2) places. Outside the photo it is missing."""
        columns, rows = np.rint(places).astype(np.intp).T
        inside = (columns >= 0) & (rows >= 0) & (columns < self.tight.shape[1]) & (rows < len(self.tight))
        words = self.tight[rows * inside, columns * inside]
        return np.where(words >> direction_bins(*directions.T) & inside, (words >> BINS) * GAIN_UNIT, MISS)

    def _thin_edges(self) -> NDArray[np.uint16]:
        """Where the gradient is longest along itself."""
        lengths = np.pad(np.hypot(*self._gradient), 1)
        rows, columns = np.nonzero(lengths[1:-1, 1:-1] > _FAINTEST)
        (dx, dy), here = self._gradient[:, rows, columns], lengths[rows + 1, columns + 1]
        right, down = (np.rint(1.3 * each / here).astype(np.intp) for each in (dx, dy))
        ahead, behind = (lengths[rows + 1 + way * down, columns + 1 + way * right] for way in (1, -1))
        bits = 0b111 << (direction_bins(-dy, dx) - 1) % BINS
        thin = np.zeros(self._gradient.shape[1:], np.uint16)
        thin[rows, columns] = (bits | bits >> BINS) * ((here > ahead) & (here >= behind))
        return thin


def direction_bins(dx: NDArray, dy: NDArray) -> NDArray[np.int32]:
    rise = np.where(dx < 0, -dy, dy) / np.maximum(abs(dx) + abs(dy), 1e-12)
    return ((rise + 1) * (BINS / 2)).astype(np.int32) % BINS


def _dilated(bits: NDArray[np.uint16], radius: int) -> NDArray[np.uint16]:
    spread = bits.copy()
    for view in [spread, spread.T] * radius:
        view[1:] |= view[:-1].copy()
        view[:-1] |= view[1:].copy()
    return spread


def _with_gains(bits: NDArray[np.uint16]) -> NDArray[np.int32]:
    chance = uniform_filter(np.bitwise_count(bits) / np.float32(BINS), 31)
    gains = np.log(_SEEN / chance.clip(0.04, _SEEN)) / GAIN_UNIT
    return gains.astype(np.int32) << BINS | bits
