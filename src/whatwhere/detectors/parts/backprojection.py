"""Figure and ground: the words that voted for a detection are its figure, and those that did not, its ground.

Leibe et al. store a segmentation with each occurrence. Boxes and crops give none, so here each word spreads
its vote over its patch, and the picture's edges then sharpen that (K. He, J. Sun and X. Tang, "Guided image
filtering", ECCV 2010).
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from whatwhere.detectors.parts.codebook import CELL, PATCH, RIM, Codebook
from whatwhere.detectors.parts.examples import picture_size
from whatwhere.detectors.parts.finder import PartFinder, PartTemplate
from whatwhere.detectors.parts.implicit_shape import ImplicitShape
from whatwhere.detectors.parts.votes import window_votes
from whatwhere.errors import ArgumentError
from whatwhere.geometry.boxes import boxes_around
from whatwhere.image import ImageLike, load
from whatwhere.image.drawing import PALETTE
from whatwhere.image.resample.resize import cut
from whatwhere.results import Detection

_MIN_SUPPORT = 0.35  # of the vote that a usual cell gives at a margin of 1
_EDGE_CONTRAST, _FILTER_SIZE = 12.0, 9  # of the guided filter, in grey levels and pixels
_TINT = 0.5


def segment(
    finder: PartFinder, labels: Sequence[str], image: ImageLike, detections: Sequence[Detection]
) -> NDArray[np.int32]:
    """For each pixel the number of the first detection, from 1, whose figure it is, or else 0."""
    pixels = load(image, share=True).pixels
    numbers = np.zeros(pixels.shape, np.int32)
    for number, detection in reversed(list(enumerate(detections, 1))):
        corners = detection.corners + 0.5
        axes = (corners[[1, 3]] - corners[0]).T
        templates = [each for each in finder.templates if labels[each.number] == detection.label]
        if not templates or not np.isfinite(corners).all() or not 1e-6 < abs(np.linalg.det(axes)) < 2**34:
            raise ArgumentError(f"this detector cannot have found {detection}")
        width, height = np.hypot(*axes)
        template = min(
            templates, key=lambda each: abs(math.log(each.inner[0] / each.inner[1] * height / width))
        )
        size, steps = picture_size(template.layout), axes / np.multiply(template.inner, CELL)
        origin = corners.mean(axis=0) - steps @ size / 2
        figure = _figure(finder.codebook, template, _window(pixels, steps, origin, size))

        ends = np.rint([corners.min(axis=0), corners.max(axis=0)]).clip(0, pixels.shape[::-1]).astype(int)
        (left, top), (right, bottom) = ends.tolist()
        if right > left and bottom > top:
            back = np.linalg.inv(steps)
            shown = _mapped(figure, back, back @ (ends[0] - origin), (right - left, bottom - top))
            numbers[top:bottom, left:right][shown > 127] = number
    return numbers


def tinted(
    image: ImageLike, numbers: NDArray[np.int32], detections: Sequence[Detection]
) -> NDArray[np.uint8]:
    """The picture with each figure in the colour that `draw_detections` gives its label."""
    labels, pixels = sorted({each.label for each in detections}), load(image, colour=True).pixels.copy()
    colours = np.array([PALETTE[labels.index(each.label) % len(PALETTE)] for each in detections]).reshape(
        -1, 3
    )
    pixels[numbers > 0] = (1 - _TINT) * pixels[numbers > 0] + _TINT * colours[numbers[numbers > 0] - 1]
    return pixels


def _window(pixels: NDArray[np.uint8], steps: NDArray, origin: NDArray, size: tuple[int, int]) -> NDArray:
    """The detection's window. It is scaled first and then rotated, as only the scaling is anti-aliased."""
    sides, scale = abs(steps) @ size, math.sqrt(abs(np.linalg.det(steps)))
    bounds, (width, height) = boxes_around(origin + steps @ size / 2, sides), np.ceil(sides / scale - 1e-6)
    scaled, zoom = cut(pixels, bounds - 0.5, (int(width), int(height))), (width, height) / sides
    return _mapped(scaled, zoom[:, None] * steps, zoom * (origin - bounds[:2]), size)


def _mapped(pixels: NDArray[np.uint8], steps: NDArray, origin: NDArray, size: tuple[int, int]) -> NDArray:
    """At each point p, counted from the corner, the value at ``origin + steps @ p``."""
    matrix = np.column_stack([steps, origin]).ravel().tolist()
    return np.asarray(
        Image.fromarray(pixels).transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    )


def _figure(codebook: Codebook, template: PartTemplate, window: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Above 127 on the figure."""
    assert isinstance(template.model, ImplicitShape)
    votes = window_votes(template.model.votes[None], 0, codebook.words(window)[None])[0]
    support = (votes * votes.size / max(template.anchors[1], 1e-6)).clip(0, 1)
    support = np.pad(np.kron(support, np.ones((CELL, CELL))), RIM)
    support = _guided_filter(ndimage.gaussian_filter(support, PATCH / 5), window.astype(float))
    support[ndimage.binary_fill_holes(support > _MIN_SUPPORT) & (support <= _MIN_SUPPORT)] = 1
    return (127.5 * support / _MIN_SUPPORT).clip(0, 255).astype(np.uint8)


def _guided_filter(values: NDArray, guide: NDArray) -> NDArray:
    def mean(plane: NDArray) -> NDArray:
        return ndimage.uniform_filter(plane, _FILTER_SIZE)

    level, usual = mean(guide), mean(values)
    slope = (mean(guide * values) - level * usual) / (mean(guide**2) - level**2 + _EDGE_CONTRAST**2)
    return mean(slope) * guide + mean(usual - slope * level)
