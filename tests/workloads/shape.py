import numpy as np
from silhouettes import blob, drawn

from whatwhere.appearance.shape.chain_code import chain_code
from whatwhere.appearance.shape.matching import match_shapes
from whatwhere.appearance.shape.measures import shape_measures
from whatwhere.appearance.shape.moments import moments


def results():
    a, b = (drawn(blob(seed) * 40 + 36 + 36j, 73) for seed in range(2))
    return {
        "chain": chain_code(a),
        "moments": np.asarray(moments(255 - a)) * 1000,
        "measures": np.asarray(shape_measures(a // 2)),
        "distance": match_shapes(a, b, points=37).distance * 50,
    }
