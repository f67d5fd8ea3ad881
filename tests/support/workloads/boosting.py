import numpy as np

from whatwhere.detectors.boosted.acf import ChannelWindow
from whatwhere.detectors.boosted.byte_windows import transposed
from whatwhere.detectors.boosted.channels import channel_planes
from whatwhere.detectors.boosted.haar_features import HaarEvaluator, random_rectangles
from whatwhere.detectors.boosted.splits import best_splits


def channels(draw):
    cell = draw.whole(2, 5)
    picture = draw.pixels(draw.size(least=cell), draw.flag())
    return {"levels": channel_planes(picture, cell, draw.whole(0, 3)) / 4}  # A level may round either way.


def training(draw):
    count, extent = draw.count(300, 1), (draw.choice(1, 6), draw.whole(3, 17), draw.whole(3, 17))
    windows, nodes = draw.bytes(count, *extent, below=64), draw.choice(1, 2)
    levels, samples = transposed(windows), draw.random.integers(count, size=draw.whole(1, 130))
    features = draw.random.permutation(len(levels))[: draw.whole(1, 65)]
    groups = draw.random.integers(2 * nodes, size=len(samples))
    rectangles = random_rectangles(extent, draw.whole(1, 33), draw.random)
    return {
        "transposed": levels,
        "splits": best_splits(levels, features, samples, groups, nodes),
        "rectangles": 100 * HaarEvaluator(rectangles, extent).values(windows),
    }


def trees(draw):
    count, extent, random = draw.whole(1, 33), (6, draw.whole(1, 5), draw.whole(1, 9)), draw.random
    numbers = np.hstack([random.integers(0, 64, (count, 3)), random.integers(-99, 99, (count, 4))])
    numbers = np.column_stack([numbers, np.full(count, -90)]).astype(np.int16)
    window = ChannelWindow(
        extent, np.int32([random.integers(0, side, (count, 3)) for side in extent]), numbers
    )
    return {
        "scan": np.column_stack(window.scan(draw.bytes(6, *draw.size(40), below=64).copy(), -np.inf))
        * (1, 1, 4096),
        "margins": 4096 * window.margins(draw.bytes(draw.count(130), *extent, below=64)),
    }
