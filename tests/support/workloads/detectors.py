import numpy as np

from whatwhere.detectors.box_voting import box_voting
from whatwhere.detectors.parts.constellation import REACH, Arrangement
from whatwhere.detectors.parts.votes import HoughVoter
from whatwhere.detectors.sliding_window.hog import HogModel
from whatwhere.detectors.sliding_window.linear import LinearWindow
from whatwhere.detectors.sliding_window.prefilter import LowRankPrefilter
from whatwhere.detectors.sliding_window.wavelets import WaveletModel
from whatwhere.learning.linear_svm import fit_svm


def _normal(draw, *shape):
    return draw.random.normal(size=shape).astype(np.float32)


def planes(draw):
    cell, margin = draw.whole(2, 9), draw.whole(0, 3)
    picture = draw.pixels(draw.size(least=cell), draw.flag())
    return {
        "hog": 1000 * np.concatenate(HogModel(cell).planes((picture,), margin)),
        "wavelets": 1000 * WaveletModel(cell).planes((picture,), margin)[0],
    }


def scanning(draw):
    (width, height), shape = draw.size(40), (draw.whole(1, 9), draw.whole(1, 35))
    planes = [_normal(draw, channels, height, width) for channels in draw.choice([6], [31], [31, 4])]
    weights = _normal(draw, sum(map(len, planes)), *shape)
    sketch = LowRankPrefilter(_normal(draw, len(weights), 8), _normal(draw, 8, *shape), 0.0)
    return {
        "scan": 10 * LinearWindow(weights, 0.5).scan(planes, -np.inf)[2],
        "sketched scan": 10 * LinearWindow(weights, 0.5, sketch).scan(planes, -np.inf)[2],
    }


def training(draw):
    width = draw.whole(1, 130)
    positives, negatives = (draw.random.random((draw.count(most, 1), width), "f4") for most in (33, 65))
    weights, bias = fit_svm(positives + 0.2, negatives, (0.05, 0.02))
    return {"svm": np.append(10 * weights, bias)}  # It stops within a tolerance.


def votes(draw):
    count, (width, height) = draw.count(130), draw.size(70)
    words = draw.laid_out(draw.random.integers(0, 9, (height, width), np.int16))
    return {
        "boxes": 10 * box_voting(draw.boxes(count), draw.floats(count, dtype=float), (0.3, 0.65))[0],
        "parts": 100 * HoughVoter(_normal(draw, 9, draw.whole(1, 9), draw.whole(1, 33))).cast(words),
    }


def arrangements(draw):
    parts, (width, height) = draw.whole(1, 8), draw.size(40)
    arrangement = Arrangement.fit(
        draw.random.integers(-REACH, REACH + 1, (9, parts, 2)), np.ones((9, parts), bool)
    )
    appearances = np.exp(_normal(draw, parts, height + 4 * REACH, width + 4 * REACH))
    return {"log ratios": 100 * arrangement.log_ratios(appearances)}
