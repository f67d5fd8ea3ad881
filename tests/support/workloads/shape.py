import numpy as np
from silhouettes import blob, drawn

from whatwhere import features


def _silhouette(draw):
    """A figure that may leave its picture, or noise, which has the most runs and the longest outline."""
    width, height = draw.size()
    figure = drawn(
        blob(draw.number) * max(width, height) * 0.6 + complex(width, height) / 2, max(width, height)
    )
    noise = (draw.random.random((height, width)) < 0.6) * np.uint8(255)
    return draw.laid_out(draw.choice(figure[:height, :width], figure[:height, :width], noise))


def measures(draw):
    shape = _silhouette(draw)
    return {
        "chain": features.chain_code(shape),
        "moments": 1000 * np.asarray(features.moments(shape)),
        "measures": np.asarray(features.shape_measures(shape)),
    }


def matching(draw):
    a, b = (draw.laid_out(drawn(blob(draw.number + seed) * 40 + 36 + 36j, 73)) for seed in range(2))
    return {"distance": 50 * features.match_shapes(a, b, points=draw.count(65, 8)).distance}
