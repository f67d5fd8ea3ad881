"""Ranking and grouping pictures by their look, beside the usual recipes from OpenCV and scikit-image."""

import cv2
import numpy as np
from harness.rows import Note, Row
from skimage.feature import local_binary_pattern
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import whatwhere as ww
from whatwhere.image import list_images

TOP = 20


def hsv_histogram(path):
    hsv = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, [8] * 3, [0, 180, 0, 256, 0, 256]).ravel()
    return np.sqrt(counts / counts.sum())


def lbp_histogram(path):
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    codes = (local_binary_pattern(grey, 8 * radius, radius, "uniform").astype(int) for radius in (1, 2))
    return np.sqrt(np.concatenate([np.bincount(each.ravel(), minlength=18) for each in codes]) / grey.size)


def hu_moments(path):
    moments = cv2.HuMoments(cv2.moments(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), binaryImage=True))
    return abs(moments.ravel()) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))


SETS = {
    "corel1000": ("colour", hsv_histogram, "OpenCV HSV histogram"),
    "kth_tips": ("texture", lbp_histogram, "scikit-image LBP"),
    "mpeg7_shapes": ("shape", hu_moments, "OpenCV Hu moments"),
}


def rows(setup):
    for name, (word, describe, peer) in SETS.items():
        paths = setup.sample([found.path for found in list_images(setup.folder(name))], 40)
        classes = np.array([path.parent.name for path in paths])
        tested = np.array([path.parent.parent.name == "test" for path in paths])
        parts = {name: np.ones(len(paths), bool)} | ({f"{name}/test": tested} if tested.any() else {})
        pictures = {str(number): path for number, path in enumerate(paths)}
        vectors = np.array([describe(path) for path in paths])

        gallery = ww.Gallery(pictures, by=word)
        ours = [[int(hit.label) for hit in gallery.search(path, TOP + 1)] for path in paths]
        precisions = [_precisions(each, classes) for each in (ours, pairwise_distances(vectors).argsort())]
        for part, chosen in parts.items():
            yield Row(f"{part}: precision at {TOP} by {word}", *(p[chosen].mean() for p in precisions), peer)

        if word != "shape":
            groups, found = ww.cluster(pictures, neural=False), np.empty(len(paths), int)
            for number, labels in enumerate(groups):
                found[list(map(int, labels))] = number
            told = KMeans(len(set(classes)), n_init=10, random_state=0).fit_predict(vectors)
            for part, chosen in parts.items():
                agreements = (adjusted_rand_score(classes[chosen], each[chosen]) for each in (found, told))
                yield Row(f"{part}: adjusted Rand of {len(groups)} groups", *agreements, f"k-means, {peer}")
    yield Note("A query does not count as its own hit, so a class of 20 shapes allows 0.95 at most.")
    yield Note("k-means is told the number of classes. The features were chosen without the test folders.")


def _precisions(rankings, classes):
    others = [[hit for hit in ranking if hit != query][:TOP] for query, ranking in enumerate(rankings)]
    return (classes[np.array(others)] == classes[:, None]).mean(axis=1)
