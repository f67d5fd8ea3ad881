"""Template matching: every place where a picture shows a template, at given scales and rotations."""

import math
import os
from itertools import product
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.templates.correlation import MAX_SIDE, MIN_DEVIATION, CorrelationTemplate
from whatwhere.appearance.templates.search import CoarseToFineSearch
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.geometry.nms import nms_rotated
from whatwhere.image import load, load_masked
from whatwhere.image.draw.notebook import Detections
from whatwhere.image.picture import ImageLike, Picture, name_of
from whatwhere.image.resample.resize import resized, rotated
from whatwhere.results import Detection
from whatwhere.simd import in_parallel, kernel

Method: TypeAlias = Literal["ncc", "ssd"]

_MAX_POSES = 10_000
_MIN_SCALED_SIDE = 5  # A template shrunk to fewer pixels would match anywhere.


def template_scores(
    image: ImageLike, template: ImageLike, method: Method = "ncc", *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """The score of `template` at every position where it lies within `image`. See `match_template`.

    Returns
    -------
    (H - h + 1, W - w + 1) float32 ndarray
        Element ``[y, x]`` is for the template's top-left pixel on ``(x, y)``. A copy scores 1, and a
        mismatch may score below 0. Empty if the template is the larger.
    """
    normalised = _is_normalised(method)
    return _load_template(template, mask)[1].scores(load(image, share=True).pixels, normalised)


def match_template(
    image: ImageLike,
    template: ImageLike,
    method: Method = "ncc",
    *,
    scales: ArrayLike = 1.0,
    angles: ArrayLike = 0.0,
    mask: ImageLike | None = None,
    min_score: float = 0.8,
    max_overlap: float = 0.3,
) -> list[Detection]:
    """Find every instance of `template` that lies wholly within `image`. Both are compared in grey.

    Parameters
    ----------
    image, template : path, bytes, Pillow image or array
        Transparent parts of the template are ignored.
    method : "ncc" or "ssd"
        Normalised cross-correlation ignores brightness and contrast, and scores 0 where the picture is
        flat. The sum of squared differences heeds both, and scores ``1 - SSD / (2 n variance)`` for a
        template of n pixels with that variance.
    scales, angles : number or sequence of numbers
        The template's sizes, and its clockwise turns in radians. Every combination is tried.
    mask : picture of the template's size, optional
        Only the template's pixels where it is not zero count.
    min_score : float
        In 0..1. A copy scores 1.
    max_overlap : float
        Of two matches that share more than this part of the smaller, only the better is kept.

    Returns
    -------
    list of Detection
        Best first, placed to a fraction of a pixel, and labelled with the template's file name.

    Raises
    ------
    ImageError
        If the template is flat.
    """
    normalised, all_scales, all_angles = _is_normalised(method), _numbers(scales), _numbers(angles)
    if min(all_scales) <= 0 or len(all_scales) * len(all_angles) > _MAX_POSES:
        raise ArgumentError(f"scales must be positive, and make at most {_MAX_POSES:,} poses with angles")
    if not (0 < min_score <= 1 and 0 <= max_overlap <= 1):
        raise ArgumentError(f"min_score and max_overlap must be in 0..1, got {min_score}, {max_overlap}")
    picture, (reference, upright) = load(image, share=True), _load_template(template, mask)
    search = CoarseToFineSearch(
        picture.pixels, normalised, min_score - 1e-5
    )  # A copy's score is 1 only up to rounding.
    sides, room = reference.pixels.shape, min(math.hypot(*picture.pixels.shape), MAX_SIDE / 2)
    smallest = min(1, _MIN_SCALED_SIDE / math.sqrt(sides[0] * sides[1]))
    largest = max(1, room / max(sides))

    def matches(pose: tuple[float, float]) -> NDArray[np.float64]:
        posed = rotated(resized(reference, pose[0]), pose[1])
        peaks = search.peaks(upright if posed is reference else CorrelationTemplate(posed.pixels, posed.mask))
        placed = np.empty((len(peaks), 18))
        _place(peaks, posed.to_original, picture.to_original, *reference.size, placed)
        return placed

    poses = [pose for pose in product(all_scales, all_angles) if smallest <= pose[0] <= largest]
    if not poses or not len(found := np.concatenate(in_parallel(matches, poses))):
        return []
    scores, corners, transforms = found[:, 0], found[:, 1:9].reshape(-1, 4, 2), found[:, 9:].reshape(-1, 3, 3)
    label = Path(name_of(template)).stem if isinstance(template, str | os.PathLike) else "template"
    return Detections(
        Detection(label, max(float(scores[each]), 0.0), corners[each], transforms[each])
        for each in nms_rotated(corners, scores, max_overlap)
    ).shown_with(image)


def _is_normalised(method: Method) -> bool:
    if method not in ("ncc", "ssd"):
        raise ArgumentError(f"method must be 'ncc' or 'ssd', got {method!r}")
    return method == "ncc"


def _numbers(values: ArrayLike) -> list[float]:
    array = np.asarray(values).ravel()
    numbers = array.tolist()
    if not (numbers and array.dtype.kind in "iuf" and all(map(math.isfinite, numbers))):
        raise ArgumentError("scales and angles must each be one or more finite numbers")
    return numbers


def _load_template(template: ImageLike, mask: ImageLike | None) -> tuple[Picture, CorrelationTemplate]:
    picture = load_masked(template, mask)
    if max(picture.pixels.shape) > MAX_SIDE:
        raise ImageError(f"{name_of(template)}: a template's sides may be {MAX_SIDE:,} pixels at most")
    prepared = CorrelationTemplate(picture.pixels, picture.mask)
    if prepared.is_flat:
        advice = "" if picture.mask is None else " within its mask; let that take in some of its background"
        raise ImageError(
            f"{name_of(template)}: the template is flat, "
            f"varying by under {MIN_DEVIATION:g} grey level{advice}"
        )
    return picture, prepared


@kernel
def _place(
    peaks: NDArray, pose: NDArray, to_picture: NDArray, width: int, height: int, rows: NDArray
) -> None:
    """Write each peak's score, corners and transform. The affine `pose` leads back to the template."""
    determinant = pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]
    for peak in range(len(peaks)):
        row = rows[peak]
        row[0], row[15], row[16], row[17] = peaks[peak, 2], 0, 0, 1
        for axis in range(2):
            of_x, of_y = to_picture[axis, 0], to_picture[axis, 1]
            across = (of_x * pose[1, 1] - of_y * pose[1, 0]) / determinant
            down = (of_y * pose[0, 0] - of_x * pose[0, 1]) / determinant
            shift = of_x * peaks[peak, 0] + of_y * peaks[peak, 1] + to_picture[axis, 2]
            shift -= across * pose[0, 2] + down * pose[1, 2]
            row[9 + 3 * axis], row[10 + 3 * axis], row[11 + 3 * axis] = across, down, shift
            for corner in range(4):
                x, y = width * (1 <= corner <= 2) - 0.5, height * (corner >= 2) - 0.5
                row[1 + 2 * corner + axis] = across * x + down * y + shift
