import numpy as np
from draws import Mostly

import whatwhere as ww
from whatwhere import features


def _frames(found):
    return Mostly(np.column_stack([found.points, found.scales]))


def _given(draw, picture):
    """Keypoints of any scale: inside, on the corners and far outside."""
    count, size = draw.count(35), np.array(picture.shape[1::-1])
    points = draw.random.uniform(-0.1, 1.1, (count, 2)) * size
    points[1:5] = np.array([(0, 0), size - 1, (-400, 7000), (3e9, -1e30)])[: len(points[1:5])]
    scales, angles = np.exp(draw.random.uniform(-1, 4, count)), draw.random.uniform(-7, 7, count)
    scales[draw.whole(0, 35) :][:1] = draw.choice(1e-30, 1e-3, 1e4, 3e9, 1e30)
    angles[draw.whole(0, 35) :][:1] = draw.choice(-1e30, 3e9)
    columns = (draw.laid_out(each.astype(np.float32)) for each in (points, scales, angles))
    return ww.Features(*columns, np.empty((count, 0), np.uint8))


def detectors(draw):
    picture, budget = draw.picture(), draw.choice(None, 2000, draw.whole(0, 65))
    mask = draw.mask(picture)
    names = "fast", "harris", "harris_laplace", "laplacian_of_gaussian", "surf", "sift", "orb"
    return {name: _frames(getattr(features, name)(picture, budget, mask=mask)) for name in names}


def harris_response(draw):
    return {"roots": np.cbrt(features.harris_response(draw.picture(), sigma=draw.random.uniform(0.5, 6)))}


def descriptors(draw):
    picture = draw.picture()
    keypoints = _given(draw, picture)
    options = {
        "sift": {},
        "gloh": {},
        "surf": {"extended": draw.flag()},
        "patches": {"side": draw.whole(2, 32)},
    }
    found = {}
    for name, more in options.items():
        upright, turned = (
            getattr(features, name)(picture, keypoints=keypoints, orient=orient, **more)
            for orient in (False, True)
        )
        found[name] = Mostly(upright.descriptors / 8)
        found[f"{name} angles"] = Mostly(np.column_stack([turned.points, 5 * np.cos(turned.angles)]))
    return found


def binary_descriptors(draw):
    picture = draw.picture()
    given = {"keypoints": _given(draw, picture), "orient": draw.flag()}
    found = {name: getattr(features, name)(picture, **given) for name in ("brief", "orb", "brisk", "freak")}
    return {name: Mostly(np.unpackbits(each.descriptors, axis=1)) for name, each in found.items()}


def dense_sift(draw):
    picture, sizes = draw.picture(), [4 * draw.whole(1, 9) for _ in range(draw.choice(1, 2))]
    found = features.dense_sift(picture, draw.whole(2, 17), sizes, mask=draw.mask(picture))
    return {"descriptors": found.descriptors / 4}  # A byte may round either way.


def matching(draw):
    counts, found = (draw.whole(0, 130), draw.count(260)), {}
    for hamming, below in (True, 256), (False, 128), (False, 256):
        length = draw.whole(1, 300)
        a, b = (draw.bytes(count, length, below=below) for count in counts)
        found[hamming, below] = ww.match(a, b, ratio=None, mutual=draw.flag(), hamming=hamming)
    return found
