import numpy as np
from pictures import textured

from whatwhere.detectors.boosted.byte_windows import transposed
from whatwhere.detectors.boosted.channel_windows import ChannelWindow
from whatwhere.detectors.boosted.channels import channel_planes
from whatwhere.detectors.boosted.rectangles import Measurer, random_rectangles
from whatwhere.detectors.boosted.splits import best_splits


def results():
    random, picture = np.random.default_rng(0), textured(0, 83, 41)
    windows = random.integers(0, 64, (67, 6, 5, 7), np.uint8)
    levels, groups = transposed(windows), random.integers(0, 4, 67)
    numbers = np.hstack([random.integers(0, 64, (13, 3)), random.integers(-99, 99, (13, 4)), [[-90]] * 13])
    cells = np.array([random.integers(0, side, (13, 3)) for side in (6, 2, 3)], np.int32)
    trees = ChannelWindow((6, 2, 3), cells, numbers.astype(np.int16))
    return {
        # A level may round either way.
        "channels": channel_planes(picture, 3, 1) / 4,
        "narrow channels": channel_planes(picture[:7, :3, 1], 2, 0) / 4,
        "transposed": levels,
        "splits": best_splits(levels, np.arange(3, 210, 2)[1:], np.arange(67), groups, 2),
        "few windows": np.column_stack(trees.scan(windows[0, :, :3], -np.inf)) * (1, 1, 4096),
        "many windows": 4096 * trees.margins(windows[:, :, :2, :3]),
        "rectangles": 100 * Measurer(random_rectangles((6, 5, 7), 21, random), (6, 5, 7)).values(windows),
    }
