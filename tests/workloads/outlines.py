import numpy as np
from pictures import place, textured
from silhouettes import blob, drawn, posed

import whatwhere as ww


def results():
    shape, scene = drawn(posed(blob(1))), textured(9, 203, 181)
    cut_out = np.dstack([np.full((*shape.shape, 3), (250, 20, 200), np.uint8), shape])
    place(scene, cut_out, [[40, 10], [190, 40], [170, 175], [10, 160]])
    catalog = ww.Catalog()
    catalog.add(shape, label="blob")
    (found,) = catalog.find(scene)
    for height, width in (16, 16), (17, 37), (3, 90):
        assert catalog.find(scene[:height, :width]) == []
    return {"corners": found.corners / 3, "score": found.score}
