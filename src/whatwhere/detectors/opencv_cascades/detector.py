"""Detecting with a cascade from OpenCV, on the pyramid and grid of its ``detectMultiScale``."""

import math
import os
import re
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.cascade.model import Cascade
from whatwhere.detectors.cascade.scan import scan
from whatwhere.detectors.opencv_cascades.group_rectangles import group
from whatwhere.detectors.opencv_cascades.resize_exact import resize_bilinear
from whatwhere.detectors.opencv_cascades.xml import read_xml
from whatwhere.errors import ArgumentError
from whatwhere.geometry.boxes import corners_of
from whatwhere.image.answers import Batch
from whatwhere.image.batch import answer_each
from whatwhere.image.draw.notebook import Detections
from whatwhere.image.io.loading import load_masked
from whatwhere.image.picture import ImageLike, Picture
from whatwhere.results import Detection
from whatwhere.simd import in_parallel
from whatwhere.validation import check_fraction

Size: TypeAlias = float | tuple[float, float]

_MIN_NEIGHBOURS = 4  # windows, which score 0.5: OpenCV wants more than 3


def read_cascade(path: str | os.PathLike, label: str | None = None) -> "CascadeDetector":
    """Open one of OpenCV's Haar or LBP cascades, in its current XML format or the old one.

    Parameters
    ----------
    label : str, optional
        What to call its detections. ``haarcascade_eye.xml`` gives "eye".

    Raises
    ------
    ModelError
        If the file is missing, damaged, no cascade, or one of HOG features.
    """
    name = re.sub(r"^(haar|lbp)cascade_(?=.)", "", Path(path).stem)
    return CascadeDetector(label or name, read_xml(Path(path)))


@dataclass(frozen=True, eq=False)
class CascadeDetector:
    """A cascade that `read_cascade` or `whatwhere.load` has read. Any number of threads may share it."""

    label: str
    cascade: Cascade = field(repr=False)

    @property
    def labels(self) -> list[str]:
        """Its one label."""
        return [self.label]

    def detect(
        self,
        image: ImageLike,
        min_score: float = 0.5,
        *,
        mask: ImageLike | None = None,
        min_size: Size | None = None,
        max_size: Size | None = None,
        scale_step: float = 1.1,
    ) -> list[Detection]:
        """The objects in a picture, best first. The defaults give the boxes of OpenCV's defaults.

        Parameters
        ----------
        min_score : float
            An object that ``n`` windows found scores ``n / (n + 4)``. So OpenCV's ``minNeighbors=k`` is
            ``(k + 1) / (k + 5)``, and 0.01 lists even lone windows.
        mask : image, optional
            Objects whose centre lies where it is zero are left out.
        min_size, max_size : float or (width, height), optional
            Of the windows, in pixels. One number is the square root of their area.
        scale_step : float
            From one size of window to the next.
        """
        check_fraction("min_score", min_score)
        if not (isinstance(scale_step, Real) and 1.001 <= scale_step <= 100):
            raise ArgumentError(f"scale_step must be from 1.001 to 100, got {scale_step!r}")
        limits = np.array([self._sides("min_size", min_size, 0), self._sides("max_size", max_size, math.inf)])
        if (limits[0] > limits[1]).any():
            raise ArgumentError(f"min_size ({min_size}) must not exceed max_size ({max_size})")
        picture = load_masked(image, mask)
        scales = self._scales(picture, scale_step, limits)
        windows = in_parallel(lambda scale: self._windows(picture.pixels, scale, scales[0]), scales)
        min_count = math.ceil(_MIN_NEIGHBOURS * min_score / max(1 - min_score, 1e-12) - 1e-6)
        groups = group(np.concatenate([np.empty((0, 4), np.int64), *windows]), min_count)
        return Detections(self._detections(picture, *groups)).shown_with(image)

    def detect_many(
        self, images: Iterable[ImageLike], executor: Executor | None = None, **options: Any
    ) -> Batch[list[Detection]]:
        """`detect` in many pictures at once. It yields each one's detections, or its error, in order."""
        return answer_each(partial(self.detect, **options), list(images), executor)

    def _scales(self, picture: Picture, step: float, limits: NDArray[np.float64]) -> list[np.float32]:
        """The powers of `step` whose windows fit the limits, or the nearest if they fall between two."""
        window, size = np.array(self.cascade.window), np.array(picture.pixels.shape[::-1])
        scales = np.cumprod([1.0] + [step] * math.ceil(math.log(size.max(), step)))
        sizes = np.rint(scales[:, None] * window)
        fits = (sizes <= size).all(axis=1)
        scales, sizes = scales[fits].astype(np.float32), sizes[fits] * (picture.size / size)
        large, small = (sizes >= limits[0]).all(axis=1), (sizes <= limits[1]).all(axis=1)
        if large.any() and small.any() and not (large & small).any():
            return [scales[np.square(sizes - limits[0]).sum(axis=1).argmin()]]
        return list(scales[large & small])

    def _sides(self, name: str, size: Size | None, unlimited: float) -> NDArray[np.float64]:
        if size is None:
            return np.full(2, unlimited)
        sides: Any = size if isinstance(size, tuple | list) and len(size) == 2 else [size]
        if not all(isinstance(side, Real) and float(side) >= 0 for side in sides):
            raise ArgumentError(f"{name} must be a length in pixels or (width, height), got {size!r}")
        window = np.array(self.cascade.window)
        return np.array(sides, float) * (1 if len(sides) == 2 else window / math.sqrt(window.prod()))

    def _windows(self, pixels: NDArray[np.uint8], scale: np.float32, finest: np.float32) -> NDArray[np.int64]:
        """``x, y, width, height`` of those that pass at one scale. Single precision rounds as OpenCV does."""
        width, height = (round(np.float32(side) / scale) for side in pixels.shape[::-1])
        level, step = resize_bilinear(pixels, (width, height)), 2 if scale < 2 else 1
        # OpenCV cuts the rows of windows into stripes, and where those come out even it loses an odd row.
        stripes = math.ceil((round(np.float32(pixels.shape[1]) / finest) - self.cascade.window[0] + 1) / 32)
        rows = height - self.cascade.window[1] + 1
        if step == 2 and rows > 1 and rows % (2 * max(stripes, 1)) == 1:
            level = level[:-1]
        positions, _ = scan(self.cascade, level, step, skips=True)
        boxes = np.empty((len(positions), 4), np.float32)
        boxes[:, :2], boxes[:, 2:] = positions, self.cascade.window
        return np.rint(boxes * scale).astype(np.int64)

    def _detections(
        self, picture: Picture, boxes: NDArray[np.int64], counts: NDArray[np.int64]
    ) -> list[Detection]:
        order = np.lexsort((boxes[:, 0], boxes[:, 1], -counts))
        low, high = boxes[:, :2], np.minimum(boxes[:, :2] + boxes[:, 2:], picture.pixels.shape[::-1])
        if picture.mask is not None:
            x, y = (low + high)[order].T // 2
            order = order[picture.mask[y, x]]
        corners = (corners_of(np.hstack([low, high])) - 0.5) @ picture.to_original[:2, :2].T
        detections = []
        for outline, count in zip(corners[order] + picture.to_original[:2, 2], counts[order], strict=True):
            zoom = (outline[2] - outline[0]) / self.cascade.window
            transform = np.diag([*zoom, 1])
            transform[:2, 2] = outline[0] + zoom / 2
            detections.append(
                Detection(self.label, float(count / (count + _MIN_NEIGHBOURS)), outline, transform)
            )
        return detections
