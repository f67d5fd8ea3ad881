import numpy as np

from whatwhere.learning.gmm import Mixture
from whatwhere.metrics.distances import METRICS, distances
from whatwhere.words import BagCodebook, FisherCodebook, SparseCodebook, VladCodebook


def _clusters(draw, count, width):
    """Centres, and rows close to each of them in turn."""
    centres = draw.random.uniform(10, 110, (count, width))
    rows = centres[np.arange(draw.whole(4 * count, 260)) % count]
    return centres.astype(np.float32), (rows + draw.random.uniform(-9, 9, rows.shape)).astype(np.uint8)


def given_codebooks(draw):
    centres, rows = _clusters(draw, draw.count(65, 1), draw.whole(3, 130))
    floats = draw.laid_out(rows[: draw.count(260)].astype(np.float32))
    atoms = draw.random.normal(size=centres.shape).astype(np.float32)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    soft = BagCodebook(draw.laid_out(centres), np.ones(len(centres), np.float32), softness=2e4)
    wide = Mixture(soft.idf / len(centres), centres, np.full_like(centres, 4e3))
    fisher = FisherCodebook(0 * centres[0], np.eye(centres.shape[1], dtype=np.float32), wide, power=1)
    return {
        "fisher": 100 * fisher.encode(floats),
        "soft bag": 100 * soft.encode(floats),
        "vlad": 100 * VladCodebook(draw.laid_out(centres), power=1).encode(floats),
        "sparse": 100 * SparseCodebook(draw.laid_out(atoms), penalty=0.1).encode(floats),
    }


def trained_codebooks(draw):
    count = draw.count(17, 1)
    rows = draw.laid_out(_clusters(draw, count, 4 * draw.whole(1, 33))[1])
    floats = draw.laid_out(rows[:, : draw.whole(1, 37)].astype(np.float32))
    fisher = FisherCodebook.train(floats, draw.whole(1, 3), dimensions=draw.whole(1, 17), power=1)
    return {
        "bag": 100 * BagCodebook.train(rows, count).encode(rows[: draw.count(260)]),
        "fisher": 10 * abs(fisher.encode(floats[: draw.count(3)])),
    }


def metrics(draw):
    width = draw.count(260, 1)
    a, b = (draw.floats(count, width) for count in (draw.whole(0, 17), draw.count(33)))
    return {metric: 100 * distances(a, b, metric) for metric in METRICS}
