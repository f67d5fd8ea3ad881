"""HOG with a linear SVM (Dalal and Triggs, CVPR 2005), on Felzenszwalb's 31 values a cell.

In colour, a cell has four more: how red, green, yellow and blue it is, whatever its brightness.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.gradient.hog import FELZENSZWALB_VALUES, felzenszwalb_planes
from whatwhere.appearance.gradient.hog_drawing import draw_hog
from whatwhere.detectors.protocols import Shape, WindowClassifier
from whatwhere.detectors.size_prior import MIN_SIZE_RATIO
from whatwhere.detectors.sliding_window.linear import (
    FeaturePlanes,
    LinearWindow,
    cell_means,
    fit_linear,
    linear_windows,
)
from whatwhere.detectors.sliding_window.prefilter import LowRankPrefilter
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import Frames
from whatwhere.progress import ProgressTracker
from whatwhere.simd import kernel
from whatwhere.storage.models import expect, is_whole, storable

_COST = 0.006  # the SVM's C
#: Cells across an object, and the fewest pixels in one. Crops have no surroundings, so they afford more.
_FOR_BOXES, _FOR_CROPS = (9, 4), (12, 3)
_MAX_CELL = 8  # pixels
_HUES = np.array([[1, -1, 0], [-1, 1, 0], [0.5, 0.5, -1], [-0.5, -0.5, 1]], np.float32)
_HUE_GAIN = 3.0
_MAX_HUE = 0.4
_BRIGHTNESS_OFFSET = 60.0  # Added to R + G + B, it keeps the noise of dark cells from becoming hue.


@storable("hog window")
@dataclass(frozen=True, eq=False)
class HogWindow(LinearWindow):
    def draw(self) -> Image.Image:
        """The gradients with positive weights, drawn over the hues with positive weights."""
        edges, hues = np.split(np.moveaxis(self.weights, 0, 2), [FELZENSZWALB_VALUES], axis=2)
        strokes = draw_hog(edges.clip(0), glyph=24)
        if not hues.size:
            return strokes
        tints = (hues @ _HUES * (60 / max(float(abs(self.weights).max()), 1e-9)) + 30).clip(0, 120)
        return Image.fromarray(
            np.maximum(np.asarray(strokes), tints.astype(np.uint8).repeat(24, 0).repeat(24, 1))
        )


@storable("hog model")
@dataclass(frozen=True)
class HogModel:
    cell: int
    most_cells: int = _FOR_BOXES[0]

    rounds: ClassVar[int] = 2
    max_negatives: ClassVar[int] = 5000
    max_positives: ClassVar[int] = 5000

    def __post_init__(self) -> None:
        expect(is_whole(self.cell, 2, 32), "a cell has 2 to 32 pixels")

    @classmethod
    def for_dataset(cls, dataset: DetectionDataset) -> Self:
        """Smaller cells are as good as an enlarged picture, and cost fewer pixels."""
        (cells, finest), share = (_FOR_CROPS, 1) if all(dataset.from_crops) else (_FOR_BOXES, MIN_SIZE_RATIO)
        return cls(int(np.clip(round(share * min(dataset.small_sizes) / cells), finest, _MAX_CELL)), cells)

    def is_compatible(self, classifier: WindowClassifier, colour: bool) -> bool:
        channels = FELZENSZWALB_VALUES + colour * len(_HUES)
        return isinstance(classifier, HogWindow) and len(classifier.weights) == channels

    def cells_across(self, size: float) -> float:
        return float(np.clip(size / self.cell, self.most_cells - 1, self.most_cells))

    def planes(self, frames: Frames, margin: int) -> FeaturePlanes:
        gradients = felzenszwalb_planes(frames[0], self.cell, margin)
        return (gradients,) if frames[0].ndim == 2 else (gradients, _hue_planes(frames[0], self.cell, margin))

    def windows(self, planes: FeaturePlanes, rows: NDArray, columns: NDArray, shape: Shape) -> NDArray:
        return linear_windows(planes, rows, columns, shape)

    def fit(
        self,
        positives: NDArray,
        negatives: NDArray,
        shape: Shape,
        stage: int,
        seed: int,
        tracker: ProgressTracker,
    ) -> HogWindow:
        weights, bias = fit_linear(positives, negatives, shape, _COST, seed)
        return HogWindow(weights, bias, LowRankPrefilter.of(weights, positives, negatives))


def _hue_planes(pixels: NDArray[np.uint8], cell: int, margin: int) -> NDArray[np.float32]:
    means = cell_means(pixels, cell)
    planes = np.zeros((len(_HUES), means.shape[1] + 2 * margin, means.shape[2] + 2 * margin), np.float32)
    _hues(means, margin, planes)
    return planes


@kernel
def _hues(means: NDArray, margin: int, planes: NDArray) -> None:
    """From the (3, rows, columns) mean RGB of the cells, fill four `planes` within their `margin`."""
    for y in range(means.shape[1]):
        for x in range(means.shape[2]):
            red, green, blue = means[0, y, x], means[1, y, x], means[2, y, x]
            gain = _HUE_GAIN / (red + green + blue + _BRIGHTNESS_OFFSET)
            for axis, value in enumerate(((red - green) * gain, ((red + green) / 2 - blue) * gain)):
                planes[2 * axis, y + margin, x + margin] = min(max(value, 0.0), _MAX_HUE)
                planes[2 * axis + 1, y + margin, x + margin] = min(max(-value, 0.0), _MAX_HUE)
