"""The textbook pipeline and Fisher vectors beside their peers, and each encoding on `scene15`."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from harness.rows import Note, Row, Setup, Share, skippable
from harness.timing import in_turns
from numpy.typing import NDArray
from skimage.feature import fisher_vector
from sklearn.cluster import MiniBatchKMeans
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from training.classification import labels_of
from whatwhere.categories.extractor import Extractor
from whatwhere.keypoints.describe.dense_sift import dense_sift
from whatwhere.keypoints.features import Features
from whatwhere.metrics.distances import similarities
from whatwhere.words import BagOfWords, FisherCodebook, FisherVectors, SparseCoding, Vlad

WORDS, STEP, PATCH, C = 400, 8, 16, 10
SAMPLE = 100 * WORDS  # as many as ours clusters
DESCRIPTORS = 2000
SEEDS = 3
_ENCODERS = {
    "bag of words": BagOfWords(),
    "bag of words, 2 levels": BagOfWords(levels=2),
    "bag of words, 2 levels, tf-idf": BagOfWords(levels=2, idf=True),
    "bag of words, 2 levels, soft": BagOfWords(levels=2, soft=True),
    "VLAD": Vlad(),
    "VLAD, 1 level": Vlad(levels=1),
    "Fisher": FisherVectors(),
    "Fisher, positions": FisherVectors(positions=True),
    "Fisher, 1 level": FisherVectors(levels=1),
    "sparse coding, 2 levels, max": SparseCoding(levels=2),
    "sparse coding, 2 levels, mean": SparseCoding(levels=2, pooling="mean"),
}


def rows(setup: Setup) -> Iterator[Row | Note]:
    for part in textbook, fisher_speed, each_encoding:
        yield from skippable(part.__name__.replace("_", " "), part(setup))


def textbook(setup: Setup) -> Iterator[Row]:
    """From files to labels: dense SIFT, 400 words, a two-level pyramid and an intersection kernel."""
    train, test = _split(setup, "corel1000")
    for pipeline in _our_textbook, _opencv_textbook:  # compiles and imports
        pipeline(train[:: len(train) // 3], test[:1], 0)
    seeds, against = range(1 if setup.quick else SEEDS), "OpenCV and scikit-learn"
    runs = in_turns([partial(each, train, test) for each in (_our_textbook, _opencv_textbook)], seeds, [])
    yield Row(
        "Textbook pipeline, corel1000: train and test", *(each.median for each in runs), against, "ms", "5x"
    )
    right = (_right(np.concatenate(each.answers), test * len(seeds)) for each in runs)
    yield Row(
        f"Textbook pipeline, corel1000: right, over {len(seeds)} seeds", *right, against, target="as many"
    )


def fisher_speed(setup: Setup) -> Iterator[Row]:
    """From bytes to a vector. Both sides reduce by the same axes, and use the same mixture."""
    pictures = [dense_sift(file) for file in _split(setup, "scene15")[0][:: 2 if setup.quick else 8]]
    joined = Features.joined(pictures).descriptors
    items = np.split(joined, range(DESCRIPTORS, len(joined), DESCRIPTORS))[:-1]
    for components in 64, 256:
        codebook = FisherCodebook.train(pictures, components)
        peers = {dtype: _scikit_image_fisher(codebook, dtype) for dtype in ("float32", "float64")}
        ours, *others = in_turns([codebook.encode, *peers.values()], items)
        name = f"Fisher vector of {DESCRIPTORS:,} descriptors, {components} Gaussians"
        for dtype, peer in zip(peers, others, strict=True):
            yield Row(name, ours.median, peer.median, f"scikit-image, {dtype}", "ms", "5x")
        means, variances = np.hsplit(np.array(others[-1].answers)[:, components:], 2)
        expected = np.hstack([means, -variances])  # It also has the weights' gradient, and the other sign.
        cosines = (expected * ours.answers).sum(axis=1) / np.linalg.norm(expected, axis=1)
        yield Row(
            f"{name}: within a cosine of 0.999 of scikit-image's",
            Share(int(sum(cosines > 0.999)), len(items)),
        )


def each_encoding(setup: Setup) -> Iterator[Row | Note]:
    train, test = _split(setup, "scene15")
    pictures = [dense_sift(file) for file in train + test]
    for name, encoder in _ENCODERS.items():
        encoder.fit_transform(pictures[:1])
        _, training = _timed(encoder.fit, pictures[: len(train)])
        vectors, encoding = _timed(encoder.transform, pictures)
        vectors = np.sqrt(vectors) if isinstance(encoder, BagOfWords) else vectors
        known, unknown = np.split(vectors, [len(train)])
        answers = SVC(C=C, kernel=similarities).fit(known, labels_of(train)).predict(unknown)
        yield Row(f"scene15, {name}: right", _right(answers, test))
        yield Row(f"scene15, {name}: train the codebook", training, unit="s")
        yield Row(f"scene15, {name}: encode a picture", 1000 * encoding / len(pictures), unit="ms")
    yield Note("Each encoding on scene15 feeds a linear SVM, a bag of words by its square roots.")


def _our_textbook(train: list[Path], test: list[Path], seed: int) -> NDArray:
    extractor = Extractor("dense_sift", {"step": STEP, "size": PATCH})
    svm = SVC(C=C, kernel=partial(similarities, kernel="intersection"))
    return (
        make_pipeline(extractor, BagOfWords(WORDS, levels=2, seed=seed), svm)
        .fit(train, labels_of(train))
        .predict(test)
    )


def _opencv_textbook(train: list[Path], test: list[Path], seed: int) -> NDArray:
    known, unknown = ([_opencv_dense_sift(file) for file in files] for files in (train, test))
    every = np.concatenate([descriptors for descriptors, _ in known])
    sample = every[np.random.default_rng(seed).permutation(len(every))[:SAMPLE]]
    words = MiniBatchKMeans(WORDS, n_init=1, random_state=seed).fit(sample)

    def pyramid(descriptors: NDArray, places: NDArray) -> NDArray:
        nearest, grids = words.predict(descriptors), []
        for side, weight in (1, 0.25), (2, 0.25), (4, 0.5):
            cells = (places * side).astype(int) @ [1, side]
            grids.append(weight * np.bincount(cells * WORDS + nearest, minlength=side * side * WORDS))
        return np.float32(np.concatenate(grids) / len(nearest))

    def intersections(a: NDArray, b: NDArray) -> NDArray:
        """For rows that sum to 1, the intersection is one less half the L1 distance."""
        ranked, order = cv2.batchDistance(np.float32(a), np.float32(b), -1, normType=cv2.NORM_L1, K=len(b))
        return 1 - np.take_along_axis(ranked, order.argsort(axis=1), axis=1) / 2

    encoder = FunctionTransformer(lambda pictures: np.array([pyramid(*each) for each in pictures]))
    return (
        make_pipeline(encoder, SVC(C=C, kernel=intersections)).fit(known, labels_of(train)).predict(unknown)
    )


def _opencv_dense_sift(file: Path) -> tuple[NDArray, NDArray]:
    """RootSIFT of our patches, which are six keypoint sizes wide, and their places within 0..1."""
    grey = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
    ys, xs = (range(PATCH // 2, side - PATCH // 2 + 1, STEP) for side in grey.shape)
    keypoints, descriptors = cv2.SIFT_create().compute(
        grey, [cv2.KeyPoint(x, y, PATCH / 6, 0) for y in ys for x in xs]
    )
    descriptors = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
    return descriptors, cv2.KeyPoint_convert(keypoints) / grey.shape[::-1]


def _scikit_image_fisher(codebook: FisherCodebook, dtype: str) -> Callable[[NDArray], NDArray]:
    ours, mixture = codebook.mixture, GaussianMixture(len(codebook.mixture.weights), covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_, mean, axes = (
        each.astype(dtype)
        for each in (ours.weights, ours.means, ours.variances, codebook.mean, codebook.projection)
    )
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    return lambda descriptors: fisher_vector((descriptors - mean) @ axes, mixture, improved=True)


def _split(setup: Setup, name: str) -> list[list[Path]]:
    return [list(setup.sample(setup.pictures(f"{name}/{part}"), 30)) for part in ("train", "test")]


def _right(answers: NDArray, files: Sequence[Path]) -> Share:
    return Share(int(np.sum(answers == labels_of(files))), len(files))


def _timed(function: Callable, *arguments: Any) -> tuple[Any, float]:
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start
