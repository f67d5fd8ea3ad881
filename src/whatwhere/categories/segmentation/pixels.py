"""Which pixels show skin, or any other class of colours: Jones and Rehg's histogram Bayes classifier.

A pixel's log odds are a weighted sum of the cues in `pixel_features`. Those that depend on colour alone add
up to one table, and the others to one coarse map, so the work at full size is a look-up and an addition.
"""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.categories.segmentation.drawing import draw_mask
from whatwhere.categories.segmentation.pixel_features import CELLS, CUES, PixelCues
from whatwhere.categories.segmentation.pixel_training import ImageAndMask, learn, max_steps
from whatwhere.datasets.masks import pair_masks
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, Picture
from whatwhere.image import load as load_picture
from whatwhere.image.io.arrays import in_parts
from whatwhere.image.resample.resize import resize
from whatwhere.progress import ProgressTracker
from whatwhere.results import Progress
from whatwhere.simd import kernel
from whatwhere.simd.exp import exp
from whatwhere.simd.vector import LANES, load, scratch, store
from whatwhere.storage.models import Saveable, expect, expect_array, storable
from whatwhere.validation import check_seed

_MAX_SIDE = 8192  # Beyond it, the colours alone would take gigabytes.
_BLOCK = 512
_NO_MAP, _NO_PROBABILITIES = np.empty(0, np.uint8), np.empty(0, np.float32)


@storable("pixel classifier")
@dataclass(frozen=True, eq=False)
class PixelClassifier(Saveable):
    """Tells the pixels of one class from the rest. Make one with `train`, or with `whatwhere.load`.

    Attributes
    ----------
    weights : dict
        Those of each cue that is used.
    validation : float or None
        The area under the ROC curve on held-out training photos. None if they were too few.
    """

    ratios: NDArray[np.float32] = field(repr=False)
    weights: dict[str, tuple[float, ...]]
    bias: float = field(repr=False)
    validation: float | None

    def __post_init__(self) -> None:
        expect_array(self.ratios, np.float32, 2, CELLS)
        expect(all(len(each) == CUES[cue] for cue, each in self.weights.items()), "each term has a weight")
        numbers = np.concatenate([[self.bias], *self.weights.values()])
        expect(abs(self.ratios).max() < 16 and abs(numbers).max() < 1e6, "the evidence is bounded")

    @classmethod
    def train(
        cls,
        images: str | os.PathLike | Iterable[ImageLike],
        masks: Iterable[ImageLike] | None = None,
        *,
        cues: Iterable[str] | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from photos and masks. A photo whose mask is missing or unfit is left out, with a warning.

        Parameters
        ----------
        images : folder, or list of images
            A folder holds ``images/``, and ``masks/`` with the same names.
        masks : list of images, optional
            One for each of a list of `images`, of its size: black or transparent outside the class.
        cues : list of str, optional
            Out of colour, chromaticity, surroundings, texture, border and adaptation. By default,
            validation chooses.
        """
        check_seed(seed)
        named = None if cues is None else [cues] if isinstance(cues, str) else list(cues)
        if named is not None and not (named and all(cue in CUES for cue in named)):
            raise ArgumentError(f"cues must be some of {', '.join(CUES)}, got {cues!r}")
        pairs = _pairs(images, masks)
        steps = ProgressTracker(progress, max_steps(len(pairs)))
        model = cls(*learn(pairs, named, seed, steps.advance))
        steps.finish()
        return model

    @property
    def cues(self) -> tuple[str, ...]:
        """The names of the cues that it uses."""
        return tuple(self.weights)

    def probability(self, image: ImageLike) -> NDArray[np.float32]:
        """For each pixel, how likely it is to be of the class: (H, W), and 0 where it is transparent."""
        return self._answer(image, None)

    def mask(self, image: ImageLike, threshold: float = 0.5) -> NDArray[np.bool_]:
        """Where the `probability` exceeds `threshold`, as (H, W) booleans."""
        if not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise ArgumentError(f"threshold must lie between 0 and 1, got {threshold!r}")
        return self._answer(image, threshold)

    def draw(self, image: ImageLike, mask: NDArray[np.bool_] | None = None) -> Image.Image:
        """The picture, dimmed and grey outside its `mask`. Pass that if you have it already."""
        return draw_mask(image, self.mask(image) if mask is None else mask)

    def _answer(self, image: ImageLike, threshold: float | None) -> NDArray:
        picture = load_picture(image, colour=True, max_side=_MAX_SIDE, min_side=_MAX_SIDE // 2, share=True)
        pixels = picture.pixels
        table, levels, step = self._log_odds(pixels)
        answer: NDArray = np.empty(pixels.shape[:2], np.float32 if threshold is None else np.bool_)
        rgb, flat = pixels.reshape(-1), answer.reshape(-1)
        if threshold is None:
            outputs = flat, _NO_MAP
        else:
            outputs = _NO_PROBABILITIES, flat.view(np.uint8)
            table -= math.log(threshold / (1 - threshold))
        in_parts(lambda part: _classify(rgb, *part, table, levels, step, *outputs), len(flat))
        if picture.mask is not None:
            answer *= picture.mask
        return _at_original_size(answer, picture)

    def _log_odds(self, pixels: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.uint8], float]:
        """A pixel's log odds are ``table[cell] + levels[pixel] * step``. Without a map, `levels` is empty."""
        evidence = PixelCues(pixels, self.ratios)
        table, maps = np.full(CELLS, self.bias, np.float32), []
        for cue, weights in self.weights.items():
            for weight, term in zip(weights, evidence.terms(cue), strict=True):
                if term.ndim == 1:
                    table += weight * term
                else:
                    maps.append(weight * term)
        if not maps:
            return table, _NO_MAP, 0.0
        coarse = sum(maps[1:], maps[0])
        lowest = float(coarse.min())
        step = max(float(coarse.max()) - lowest, 1e-3) / 255
        levels = ((coarse - (lowest - step / 2)) * (1 / step)).astype(np.uint8)
        table += lowest
        return table, resize(levels, (pixels.shape[1], pixels.shape[0])).reshape(-1), step


def _at_original_size(answer: NDArray, picture: Picture) -> NDArray:
    """Each original pixel takes the answer of the nearest in the `picture`."""
    if answer.shape[::-1] == picture.size:
        return answer
    for axis, length in enumerate(picture.size):
        step, start = picture.to_original[axis, [axis, 2]]
        nearest = np.rint((np.arange(length) - start) / step).astype(np.intp)
        answer = answer.take(nearest, 1 - axis, mode="clip")
    return answer


def _pairs(
    images: str | os.PathLike | Iterable[ImageLike], masks: Iterable[ImageLike] | None
) -> list[ImageAndMask]:
    if isinstance(images, str | os.PathLike) and masks is None:
        return [(picture, own[""]) for picture, own in pair_masks(images).items()]
    if not all(isinstance(each, Iterable) and not isinstance(each, ImageLike) for each in (images, masks)):
        raise ArgumentError("give a folder that holds images/ and masks/, or a list of each")
    pictures, marks = list(images), list(masks)  # type: ignore[arg-type]
    if len(pictures) != len(marks):
        raise ArgumentError(f"got {len(pictures)} images but {len(marks)} masks")
    return list(zip(pictures, marks, strict=True))


@kernel
def _classify(
    rgb: NDArray,
    start: int,
    stop: int,
    table: NDArray,
    levels: NDArray,
    step: float,
    probabilities: NDArray,
    marks: NDArray,
) -> None:
    """Classify the pixels `start` to `stop` of the flat `rgb` bytes. LLVM vectorises the plain loops.

    A pixel's log odds are ``table[cell] + levels[pixel] * step``, where `levels` may be empty. `marks` gets
    whether they are positive or, if that is empty, `probabilities` gets their sigmoid.
    """
    cells, values = scratch(_BLOCK, np.uint16), scratch(_BLOCK, np.float32)
    for first in range(start, stop, _BLOCK):
        count, source = min(_BLOCK, stop - first), rgb[3 * first :]
        for at in range(count):
            red, green = source[np.uint64(3 * at)] >> 3, source[np.uint64(3 * at + 1)] >> 3
            cells[at] = (red << 10) | (green << 5) | (source[np.uint64(3 * at + 2)] >> 3)
        for at in range(count):  # as fast as a gather on any CPU, and much faster on some
            values[at] = table[cells[at]]
        for at in range(count if len(levels) else 0):
            values[at] += np.float32(levels[np.uint64(first + at)]) * np.float32(step)
        if len(marks):
            for at in range(count):
                marks[np.uint64(first + at)] = values[at] > 0
        else:
            for at in range(0, count, LANES):
                store(values, at, 1 / (1 + exp(-load(values, at))))
            for at in range(count):
                probabilities[np.uint64(first + at)] = values[at]
