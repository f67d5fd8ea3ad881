import numpy as np

from whatwhere.detectors.parts.votes import Ballot


def results():
    random = np.random.default_rng(0)
    words = random.integers(0, 9, (37, 23), np.int16)
    return {
        f"votes {shape}": 100 * Ballot(random.normal(size=(9, *shape)).astype(np.float32)).cast(words)
        for shape in [(1, 1), (3, 5), (4, 17)]
    }
