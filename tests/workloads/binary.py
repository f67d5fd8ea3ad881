import numpy as np
from pictures import textured

import whatwhere as ww


def results():
    picture = textured(3, 151, 101)
    corners, found = ww.features.fast(picture, 33), ww.features.orb(picture, 75)
    outside = ww.features.brisk(picture[:1, :3], keypoints=[(-9, -9), (1, 0), (500, 700)])
    a, b = (np.random.default_rng(n).integers(0, 256, (n, 37), dtype=np.uint8) for n in (71, 263))
    return {
        "corners": corners.points,
        "centre": found.points.mean(axis=0) / 10,  # A near tie in rank may go either way.
        "bits": np.unpackbits(found.descriptors, axis=1).mean(axis=0) * 4,
        "outside": outside.descriptors.shape,
        "matched": ww.match(a, b, ratio=None, hamming=True),
    }
