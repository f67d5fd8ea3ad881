"""Colour spaces and colour features beside OpenCV and Pillow."""

from functools import partial

import cv2
import numpy as np
from PIL import Image

from features.contests import Contest
from whatwhere.appearance.colour.dominant import dominant_colours
from whatwhere.appearance.colour.histogram import colour_histogram
from whatwhere.appearance.colour.indexing import backproject, histogram_intersection, locate_by_colour
from whatwhere.appearance.colour.layout import colour_layout
from whatwhere.appearance.colour.moments import colour_moments
from whatwhere.appearance.colour.scalable import scalable_colour
from whatwhere.image import load
from whatwhere.image.colour_spaces import colour_levels

_CODES = {
    "hsv": cv2.COLOR_RGB2HSV_FULL,
    "lab": cv2.COLOR_RGB2Lab,
    "luv": cv2.COLOR_RGB2Luv,
    "ycbcr": cv2.COLOR_RGB2YCrCb,
}
_MODEL = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)
_HISTOGRAMS = {}


def _converted(rgb, space):
    return rgb if space == "rgb" else cv2.cvtColor(rgb, _CODES[space])


def _shares(pixels, bins=(8, 8, 8)):
    return cv2.calcHist([pixels], [0, 1, 2], None, bins, [0, 256] * 3) / (pixels.size // 3)


def _each_channel(rgb):
    return (
        np.concatenate([cv2.calcHist([rgb], [plane], None, [256], [0, 256]) for plane in range(3)]) / rgb.size
    )


def _backproject(rgb):
    """In hue and saturation alone, as OpenCV's binding misreads a histogram of three dimensions."""
    hsv, model = _converted(rgb, "hsv"), _converted(_MODEL, "hsv")
    present, wanted = (
        cv2.calcHist([each], [0, 1], None, [16, 16], [0, 256] * 2) / each.size for each in (hsv, model)
    )
    return cv2.calcBackProject([hsv], [0, 1], np.minimum(wanted / (present + 1e-9), 1), [0, 256] * 2, 255)


def _layout(rgb):
    thumbnail = _converted(cv2.resize(rgb, (8, 8), interpolation=cv2.INTER_AREA), "ycbcr")
    return [cv2.dct(plane) for plane in cv2.split(np.float32(thumbnail))]


def _kmeans(rgb):
    """On as many pixels, for as many rounds."""
    sample = _converted(cv2.resize(rgb, (64, 32), interpolation=cv2.INTER_NEAREST), "luv").reshape(-1, 3)
    return cv2.kmeans(
        np.float32(sample), 8, None, (cv2.TERM_CRITERIA_MAX_ITER, 8, 0), 1, cv2.KMEANS_PP_CENTERS
    )


def _as_histograms(rgb):
    """The picture's bytes as the floats of histograms, so that their number grows with it."""
    if rgb.shape not in _HISTOGRAMS:
        _HISTOGRAMS[rgb.shape] = np.float32(rgb.ravel()[: rgb.size // 2048 * 512].reshape(-1, 512))
    return _HISTOGRAMS[rgb.shape]


def _intersections(rgb):
    histograms = _as_histograms(rgb)
    return [cv2.compareHist(each, histograms[0], cv2.HISTCMP_INTERSECT) for each in histograms]


def _contest(name, ours, **peers):
    return Contest(name, ours, peers, "colour")


CONTESTS = [
    _contest("grey from RGB", load, OpenCV=partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY)),
    *(
        _contest(
            f"{space} planes",
            partial(colour_levels, space=space),
            OpenCV=lambda rgb, s=space: cv2.split(_converted(rgb, s)),
        )
        for space in _CODES
    ),
    *(
        _contest(
            f"colour_histogram, {space}",
            partial(colour_histogram, space=space),
            OpenCV=lambda rgb, s=space: _shares(_converted(rgb, s)),
        )
        for space in ("rgb", "hsv", "lab")
    ),
    _contest(
        "colour_histogram, each channel",
        partial(colour_histogram, space="rgb", bins=256, joint=False),
        OpenCV=_each_channel,
        Pillow=lambda rgb: np.float32(Image.fromarray(rgb).histogram()) / rgb.size,
    ),
    Contest(
        "colour_moments",
        colour_moments,
        {"OpenCV, no skew": lambda rgb: cv2.meanStdDev(_converted(rgb, "lab"))},
        "colour",
    ),
    _contest("backproject", lambda rgb: backproject(rgb, _MODEL, "hsv", (16, 16, 1)), OpenCV=_backproject),
    _contest("locate_by_colour", lambda rgb: locate_by_colour(rgb, rgb[: len(rgb) // 4, : len(rgb) // 4])),
    _contest(
        "histogram_intersection",
        lambda rgb: histogram_intersection(_as_histograms(rgb), _as_histograms(rgb)[0]),
        OpenCV=_intersections,
    ),
    _contest("colour_layout", colour_layout, OpenCV=_layout),
    _contest(
        "scalable_colour", scalable_colour, OpenCV=lambda rgb: _shares(_converted(rgb, "hsv"), (16, 4, 4))
    ),
    _contest(
        "dominant_colours",
        dominant_colours,
        OpenCV=_kmeans,
        Pillow=lambda rgb: Image.fromarray(rgb).quantize(8).getcolors(),
    ),
]
