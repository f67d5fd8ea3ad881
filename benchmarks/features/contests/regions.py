"""Resizing, template matching, grids, windows and backgrounds. The templates are cut from the picture."""

from functools import lru_cache, partial

import cv2
import numpy as np

from features.contests import Contest
from whatwhere.appearance.motion.background import Background
from whatwhere.appearance.regions import on_grid, on_windows
from whatwhere.appearance.templates.matching import match_template, template_scores
from whatwhere.image.resample.resize import resize

_TEMPLATES = {}


def _shrunk(function, pixels):
    return function(pixels, (round(pixels.shape[1] / 1.2), round(pixels.shape[0] / 1.2)))


def _seeking(function, side, pixels):
    key = side, pixels.shape
    if key not in _TEMPLATES:  # the liveliest of a few places, as a template is never a patch of sky
        corners = np.linspace(0, np.subtract(pixels.shape, side), 9).astype(int)
        _TEMPLATES[key] = max((pixels[y : y + side, x : x + side].copy() for y, x in corners), key=np.std)
    return function(pixels, _TEMPLATES[key])


def _opencv_scores(pixels, template):
    return cv2.matchTemplate(pixels, template, cv2.TM_CCOEFF_NORMED)


def _opencv_matches(pixels, template):
    scores = _opencv_scores(pixels, template)
    peaks = np.flatnonzero((scores >= 0.8) & (scores == cv2.dilate(scores, None)))
    boxes = [(peak % scores.shape[1], peak // scores.shape[1], *template.shape) for peak in peaks.tolist()]
    return cv2.dnn.NMSBoxes(boxes, scores.ravel()[peaks], 0.8, 0.18)  # 0.3 of either box


def _opencv_histograms(rgb, width, height, across, down):
    """The picture is converted once, however its cells overlap."""
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
    return np.array(
        [
            cv2.calcHist([hsv[y : y + height, x : x + width]], [0, 1, 2], None, [8] * 3, [0, 256] * 3)
            for y in range(0, len(rgb) - height + 1, down)
            for x in range(0, rgb.shape[1] - width + 1, across)
        ]
    ) / (width * height)


def _opencv_grid(rgb):
    return _opencv_histograms(rgb, *(rgb.shape[1] // 4, len(rgb) // 4) * 2)


@lru_cache(2)
def _model(make, shape):
    """One for each size of frame. `background.py` has real video; this scene is still."""
    return make()


CONTESTS = [
    Contest(
        f"resize by 1.2, {kind}",
        partial(_shrunk, resize),
        {"OpenCV": partial(_shrunk, cv2.resize)},
        kind,
        "2x",
    )
    for kind in ("grey", "colour")
] + [
    Contest(
        f"{ours.__name__} of {side} px",
        partial(_seeking, ours, side),
        {"OpenCV": partial(_seeking, peer, side)},
    )
    for ours, peer in ((template_scores, _opencv_scores), (match_template, _opencv_matches))
    for side in (12, 32, 64)
]
CONTESTS += [
    Contest("on_grid", on_grid, {"OpenCV": _opencv_grid}, "colour"),
    Contest(
        "on_windows", on_windows, {"OpenCV": lambda rgb: _opencv_histograms(rgb, 64, 64, 32, 32)}, "colour"
    ),
    Contest(
        "Background.update",
        lambda rgb: _model(Background, rgb.shape).update(rgb),
        {
            "OpenCV's MOG2, no regions": lambda rgb: _model(
                cv2.createBackgroundSubtractorMOG2, rgb.shape
            ).apply(rgb)
        },
        "colour",
    ),
]
