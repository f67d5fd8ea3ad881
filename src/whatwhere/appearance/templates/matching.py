"""Template matching: every place where a picture shows a template, at given scales and rotations."""

import math
import os
from itertools import product
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.templates.colour import is_monochrome_photo
from whatwhere.appearance.templates.poses import PoseSearch
from whatwhere.appearance.templates.template import load_template, prepared
from whatwhere.errors import ArgumentError
from whatwhere.geometry.nms import nms_rotated
from whatwhere.image import load
from whatwhere.image.draw.notebook import Detections
from whatwhere.image.io.stored import is_stored_in_colour
from whatwhere.image.picture import ImageLike, Picture, name_of
from whatwhere.results import Detection

Method: TypeAlias = Literal["ncc", "ssd"]

_MAX_POSES = 10_000


def template_scores(
    image: ImageLike, template: ImageLike, method: Method = "ncc", *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """The score of `template` at every position where it lies within `image`, in grey. See `match_template`.

    Returns
    -------
    (H - h + 1, W - w + 1) float32 ndarray
        Element ``[y, x]`` is for the template's top-left pixel on ``(x, y)``. A copy scores 1, and a
        mismatch may score below 0. Empty if the template is the larger.
    """
    normalised, loaded = _is_normalised(method), load_template(template, load(template, share=True), mask)
    correlated, pixels = prepared(template, loaded.plane), load(image, share=True).pixels
    return abs(correlated.scores(pixels, True)) if loaded.glyph else correlated.scores(pixels, normalised)


def match_template(
    image: ImageLike,
    template: ImageLike,
    method: Method = "ncc",
    *,
    scales: ArrayLike | None = None,
    angles: ArrayLike = 0.0,
    mask: ImageLike | None = None,
    colour: bool = True,
    min_score: float = 0.8,
    max_overlap: float = 0.3,
) -> list[Detection]:
    """Find every instance of `template` that lies wholly within `image`.

    Parameters
    ----------
    image, template : path, bytes, Pillow image or array
        Transparent parts of the template are ignored. If the rest is of one colour, its shape is sought on
        any plain ground.
    method : "ncc" or "ssd"
        Normalised cross-correlation ignores brightness and contrast, and scores 0 where the picture is
        flat. The sum of squared differences heeds both, and scores ``1 - SSD / (2 n variance)`` for a
        template of n pixels with that variance.
    scales, angles : number or sequence of numbers
        The template's sizes, and its clockwise turns in radians. Every combination is tried. By default the
        size is its own or, if that gives no clear match, the best of the ratios between usual display scales.
    mask : picture of the template's size, optional
        Only the template's pixels where it is not zero count.
    colour : bool
        Whether colour counts, where both have it.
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
    normalised, all_angles = _is_normalised(method), _numbers(angles)
    all_scales = [1.0] if scales is None else _numbers(scales)
    if min(all_scales) <= 0 or len(all_scales) * len(all_angles) > _MAX_POSES:
        raise ArgumentError(f"scales must be positive, and make at most {_MAX_POSES:,} poses with angles")
    if not (0 < min_score <= 1 and 0 <= max_overlap <= 1):
        raise ArgumentError(f"min_score and max_overlap must be in 0..1, got {min_score}, {max_overlap}")
    picture, reference = _load_both(image, template, colour)
    loaded = load_template(template, reference, mask)
    search = PoseSearch(picture, loaded, prepared(template, loaded.plane), normalised, min_score)
    found = search.matches(list(product(all_scales, all_angles)))
    if scales is None:
        found = search.at_best_display_scale(found, all_angles)
    if not len(found):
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


def _load_both(image: ImageLike, template: ImageLike, colour: bool) -> list[Picture]:
    """In RGB if colour counts, and else in grey."""
    colour = colour and is_stored_in_colour(image) and is_stored_in_colour(template)
    both = [load(each, colour=colour, share=True) for each in (image, template)]
    if colour and any(is_monochrome_photo(each.pixels) for each in both if each.mask is None):
        return [load(each) for each in both]
    return both
