"""The evidence that a pixel belongs to a class of colours, such as skin.

============ ==========================================================================================
colour       ``log(P(rgb | class) / P(rgb | rest))``, from histograms of 32 x 32 x 32 cells [1]_
chromaticity The same for the shares of red and green, which the strength of the light leaves alone
surroundings The mean of the colour's evidence close by, and how much of the class lies farther around
texture      The roughness of the grey, and the slope of its shading: skin is smooth, but rounded [2]_
border       How common the colour is along the top and the sides, where the background shows [3]_
adaptation   How common the colour is among the likeliest smooth pixels of this very picture
============ ==========================================================================================

Each cue gives one or two *terms*. A term is a table with a value for each cell of colour, or a coarse map.

References
----------
.. [1] M. Jones and J. Rehg, "Statistical color models with application to skin detection", IJCV 2002.
.. [2] M. Fleck, D. Forsyth and C. Bregler, ECCV 1996.
.. [3] Y. Wei, F. Wen, W. Zhu and J. Sun, "Geodesic saliency using background priors", ECCV 2012.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.colour.histogram import binning, cell_shares
from whatwhere.image import load
from whatwhere.image.filters.gaussian import GREY_STEP, blurred, to_plane
from whatwhere.image.resample.resize import resize
from whatwhere.lazy import cached_property

Terms: TypeAlias = list[NDArray[np.float32]]

#: How many terms each cue has. Each is the name of a method of `PixelCues`.
CUES = {"colour": 1, "chromaticity": 1, "surroundings": 2, "texture": 2, "border": 2, "adaptation": 1}
BINS = 32
CELLS = BINS**3

_MAP_SIDE = 256  # Maps have one size, so that texture means the same at any resolution.
_CHROMATICITIES = 64
_SMOOTHING = 0.005  # Each histogram is mixed with this share of the other, which bounds the log ratio.
_PLANE_STEP = 1000  # for evidence in int16
_RED, _GREEN, _BLUE = np.indices((BINS,) * 3).reshape(3, -1)
_COARSE = BINS // 2
_COARSE_CELLS = (_RED // 2 * _COARSE + _GREEN // 2) * _COARSE + _BLUE // 2
_SMOOTHING_MATRIX = (np.eye(_COARSE) + 0.05 * (np.eye(_COARSE, k=1) + np.eye(_COARSE, k=-1))).astype(
    np.float32
)


def cells_of(pixels: NDArray[np.uint8]) -> NDArray[np.int32]:
    """The cell of each of (H, W, 3) pixels."""
    cells = np.empty(pixels.shape[:2], np.int32)
    cell_shares(pixels.reshape(-1), binning("rgb", BINS), cells.reshape(-1))
    return cells


def likelihood_ratios(counts: NDArray[np.float64]) -> NDArray[np.float32]:
    """The (2, CELLS) terms of colour and chromaticity, from histograms of the rest and of the class."""
    from scipy.ndimage import gaussian_filter

    total = _RED + _GREEN + _BLUE + 1.5
    red, green = (((each + 0.5) / total * _CHROMATICITIES).astype(int) for each in (_RED, _GREEN))
    places = red * _CHROMATICITIES + green
    pooled = np.array([np.bincount(places, each, _CHROMATICITIES**2) for each in counts])
    by_colour = gaussian_filter(counts.reshape(2, BINS, BINS, BINS), (0, 0.5, 0.5, 0.5))
    by_chromaticity = gaussian_filter(pooled.reshape(2, _CHROMATICITIES, -1), (0, 0.7, 0.7))
    return np.array([_log_ratio(by_colour), _log_ratio(by_chromaticity)[places]], np.float32)


def _log_ratio(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """A colour that was never seen counts against the class."""
    rest, wanted = (each.ravel() / max(each.sum(), 1e-12) for each in counts)
    unseen = _SMOOTHING / len(rest)
    return np.log((wanted + _SMOOTHING * rest + unseen / 50) / (rest + _SMOOTHING * wanted + unseen))


class PixelCues:
    """The cues in (H, W, 3) `pixels`, given the `likelihood_ratios`."""

    def __init__(self, pixels: NDArray[np.uint8], ratios: NDArray[np.float32]) -> None:
        self._pixels, self._ratios = pixels, ratios
        height, width = pixels.shape[:2]
        scale = _MAP_SIDE / max(width, height)
        self.map_size = max(round(width * scale), 1), max(round(height * scale), 1)

    def terms(self, cue: str) -> Terms:
        return getattr(self, cue)()

    def colour(self) -> Terms:
        return [self._ratios[0]]

    def chromaticity(self) -> Terms:
        return [self._ratios[1]]

    def surroundings(self) -> Terms:
        width, height = self.map_size
        likely = (self._ratios[0] > 1).view(np.uint8) * np.uint8(255)
        shares = resize(likely.take(self._cells), (-(-width // 20), -(-height // 20)))
        return [
            self._nearby(self._ratios[0]),
            np.divide(resize(shares, self.map_size), 255, dtype=np.float32),
        ]

    def texture(self) -> Terms:
        smooth = blurred(self._grey, 1.5) >> 2
        slopes = np.zeros_like(smooth)
        slopes[1:] = abs(smooth[1:] - smooth[:-1])
        slopes[:, 1:] += abs(smooth[:, 1:] - smooth[:, :-1])
        shading = blurred(slopes, 4) * np.float32(4 / GREY_STEP)
        return [_fast_log(grey_levels + np.float32(0.3)) for grey_levels in (self._roughness, shading)]

    def border(self) -> Terms:
        """The bottom edge is left out, as the foreground often reaches it."""
        cells, (across, down) = self._cells, (-(-side // 25) for side in self.map_size)
        strips = cells[:down], cells[down:, :across], cells[down:, -across:]
        at_border = _smoothed_histogram(np.concatenate([strip.ravel() for strip in strips]))
        table = np.log(at_border / self._anywhere + np.float32(0.1)).take(_COARSE_CELLS)
        return [table, self._nearby(table)]

    def adaptation(self) -> Terms:
        cells, roughness = self._cells[::2, ::2], self._roughness[::2, ::2]
        confidence = 1 / ((1 + np.exp(1.5 - self._ratios[0].take(cells))) * (1 + (roughness / 2) ** 2))
        in_class = _smoothed_histogram(cells.ravel(), (confidence * confidence * confidence).ravel())
        return [np.log(in_class / self._anywhere + np.float32(0.02)).take(_COARSE_CELLS)]

    def _nearby(self, table: NDArray[np.float32]) -> NDArray[np.float32]:
        plane = (table * _PLANE_STEP).astype(np.int16).take(self._cells)
        return blurred(plane, 2) * np.float32(1 / _PLANE_STEP)

    @cached_property
    def _small(self) -> NDArray[np.uint8]:
        return resize(self._pixels, self.map_size)

    @cached_property
    def _cells(self) -> NDArray[np.intp]:
        return cells_of(self._small).astype(np.intp)

    @cached_property
    def _anywhere(self) -> NDArray[np.float32]:
        return _smoothed_histogram(self._cells[::2, ::2].ravel()) + np.float32(1e-5)

    @cached_property
    def _grey(self) -> NDArray[np.int16]:
        return to_plane(load(self._small, share=True).pixels)

    @cached_property
    def _roughness(self) -> NDArray[np.float32]:
        return blurred(abs(self._grey - blurred(self._grey, 0.8)) >> 1, 2) * np.float32(2 / GREY_STEP)


def _smoothed_histogram(cells: NDArray, weights: NDArray | None = None) -> NDArray[np.float32]:
    """A coarse colour histogram that sums to 1, smoothed a little along each axis."""
    counts = np.bincount(_COARSE_CELLS.take(cells), weights, _COARSE**3).astype(np.float32)
    for _ in range(3):  # Each product also brings the next axis to the front.
        counts = counts.reshape(_COARSE, -1).T @ _SMOOTHING_MATRIX
    return counts.ravel() / counts.sum()


def _fast_log(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The natural logarithm to within 0.06, read from the float's bits at a tenth of the cost."""
    return (values.view(np.int32) - (127 << 23)).astype(np.float32) * np.float32(np.log(2) / 2**23)
