import numpy as np
from silhouettes import blob, drawn

from whatwhere.appearance.chain_code import chain_code
from whatwhere.appearance.moments import moments
from whatwhere.appearance.shape_matching import match_shapes
from whatwhere.appearance.shape_measures import shape_measures


def results():
    a, b = (drawn(blob(seed) * 40 + 36 + 36j, 73) for seed in range(2))
    return {
        "chain": chain_code(a),
        "moments": np.asarray(moments(255 - a)) * 1000,
        "measures": np.asarray(shape_measures(a // 2)),
        "distance": match_shapes(a, b, points=37).distance * 50,
    }
