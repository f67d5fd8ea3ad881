import numpy as np
from pictures import textured

from whatwhere.appearance.edges import edge_directions, edge_histogram
from whatwhere.appearance.hog import felzenszwalb_hog, hog
from whatwhere.keypoints.dense_sift import dense_sift


def results():
    picture = textured(3, 139, 53)
    mask = np.indices(picture.shape[:2]).sum(axis=0) > 30
    descriptors = dense_sift(picture, 4, (16, 24)).descriptors
    return {
        "hog": 1000 * hog(picture, 7),
        "felzenszwalb": 1000 * felzenszwalb_hog(picture[..., 0], 5),
        "dense_sift": descriptors / 4,  # A byte may round either way.
        "directions": 1000 * edge_directions(picture, mask=mask),
        "kinds": 1000 * edge_histogram(picture, mask=mask, blocks=200),
    }
