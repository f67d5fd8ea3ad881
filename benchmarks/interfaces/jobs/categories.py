"""Describing pictures, grouping them by look, and classifying pictures, pixels and blocks."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Setup
from numpy.typing import NDArray
from PIL import Image
from sklearn.cluster import KMeans
from training import skin
from training.encodings_compared import _opencv_textbook
from training.unlabelled import hsv_histogram

import whatwhere as ww
from interfaces.jobs import Answer, Case, Peer
from interfaces.jobs.catalogs import collection
from interfaces.jobs.inputs import PHOTO_SIZES, decoding, fitted, in_words, kept, save_photo, scratch, wall

#: A picture's class is the set that it comes from.
CLASSES = "bccd", "landmarks", "ukbench"
OF_A_CLASS, THUMBNAIL = (3, 5, 50), (128, 96)
MASKED_PHOTOS = 3, 6, 60
_KEYPOINTS = 2000


def describe(setup: Setup, size: int) -> Case:
    photo = _stained_photo(setup, size)

    def opencv() -> Answer:
        grey = cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE)
        return [{"descriptors": cv2.SIFT_create(_KEYPOINTS).detectAndCompute(grey, None)[1]}]

    return Case(
        f"SIFT, {in_words(PHOTO_SIZES[size])}",
        lambda: [{"descriptors": ww.features.sift(photo, max_features=_KEYPOINTS).descriptors}],
        ["describe", photo, "--feature=sift", f"--set=max_features={_KEYPOINTS}"],
        lambda answer: len(answer[0]["descriptors"]) > (_KEYPOINTS / 2 if size else 100),
        Peer("OpenCV", opencv),
    )


def search_by_look(setup: Setup, size: int) -> Case:
    """All three describe the collection, as nothing of it is stored."""
    files = collection(setup, size)
    photo = kept(setup, "half.jpg", lambda path: Image.open(files[0]).reduce(2).save(path))

    def opencv() -> Answer:
        likeness = np.array([hsv_histogram(file) for file in files]) @ hsv_histogram(photo)
        return [{"hits": [{"label": files[likeness.argmax()].stem}]}]

    return Case(
        f"colour, {len(files)} pictures",
        lambda: [{"hits": [hit.to_json() for hit in ww.Gallery(files[0].parent, "colour").search(photo)]}],
        ["search", files[0].parent, photo, "--by=colour"],
        lambda answer: answer[0]["hits"][0]["label"] == files[0].stem,
        Peer("OpenCV's histogram", opencv),
    )


def cluster(setup: Setup, size: int) -> Case:
    folder = _classes(setup, size)
    files = sorted(folder.rglob("*.jpg"))

    def k_means() -> Answer:
        groups = KMeans(len(CLASSES), n_init=10, random_state=0).fit_predict([*map(hsv_histogram, files)])
        labels = np.array([f"{file.parent.name}/{file.stem}" for file in files])
        return [{"labels": labels[groups == group]} for group in set(groups)]

    def is_right(answer: Answer) -> bool:
        """Most pictures are of their group's commonest class."""
        classes = ([label.split("/")[0] for label in line["labels"]] for line in answer)
        return sum(max(map(each.count, CLASSES)) for each in classes) >= 0.6 * len(files)

    return Case(
        f"{len(files)} thumbnails",
        lambda: [{"labels": labels} for labels in ww.cluster(folder)],
        ["cluster", folder],
        is_right,
        Peer("k-means of histograms", k_means),
    )


def train_classifier(setup: Setup, size: int) -> Case:
    files = sorted(_classes(setup, size).rglob("*.jpg"))
    peer = Peer("OpenCV, bag of words", lambda: _opencv_textbook(files, files[:1], 0))
    return _train_on_classes(setup, size, "classifier", ww.Classifier, ww.Classifier.classify, peer)


def train_blocks(setup: Setup, size: int) -> Case:
    peer = decoding(_classes(setup, size).rglob("*.jpg"))
    return _train_on_classes(setup, size, "blocks", ww.BlockClassifier, ww.BlockClassifier.label, peer)


def train_pixels(setup: Setup, size: int) -> Case:
    folder, output = _masked(setup, size), scratch(setup, "pixels.model")
    return Case(
        f"{MASKED_PHOTOS[size]} photos",
        lambda: [ww.PixelClassifier.train(folder).save(output)],
        ["train", "pixels", folder, "-o", output],
        lambda _: np.mean(ww.load(output).mask(_stained_photo(setup, 0)) == _stain(PHOTO_SIZES[0])) > 0.9,
        Peer("OpenCV's histogram", lambda: _back_projection(folder)),
    )


def classify(setup: Setup, size: int) -> Case:
    return _classify_cells(setup, size, "classifier", ww.Classifier, ww.Classifier.classify)


def classify_blocks(setup: Setup, size: int) -> Case:
    return _classify_cells(setup, size, "blocks", ww.BlockClassifier, ww.BlockClassifier.label)


def classify_pixels(setup: Setup, size: int) -> Case:
    folder, photo = _masked(setup, 1), _stained_photo(setup, size)
    stored = kept(setup, "pixels.model", lambda path: ww.PixelClassifier.train(folder).save(path))
    model, peer = ww.load(stored), _back_projection(folder)

    def share(mask: NDArray) -> Answer:
        return [{"share": np.count_nonzero(mask) / mask.size}]

    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: share(model.mask(photo)),
        ["classify", stored, photo],
        lambda answer: abs(answer[0]["share"] - _stain(PHOTO_SIZES[0]).mean()) < 0.1,
        Peer("OpenCV's histogram", lambda: share(peer(cv2.imread(str(photo))) > 127)),
    )


def _train_on_classes(setup: Setup, size: int, name: str, kind: type, ask: Callable, peer: Peer) -> Case:
    folder, output = _classes(setup, size), scratch(setup, f"{name}.model")

    def is_right(_: Answer) -> bool:
        model, unseen = ww.load(output), [(c, file) for c in CLASSES for file in setup.pictures(c)[-4:]]
        return np.mean([ask(model, fitted(f, THUMBNAIL)).to_json()["label"] == c for c, f in unseen]) > 0.6

    return Case(
        f"{len(CLASSES) * OF_A_CLASS[size]} thumbnails",
        lambda: [kind.train(folder).save(output)],
        ["train", name, folder, "-o", output],
        is_right,
        peer,
    )


def _classify_cells(setup: Setup, size: int, name: str, kind: type, ask: Callable) -> Case:
    def make(path: Path) -> None:
        save_photo(fitted(setup.pictures("bccd")[-1], PHOTO_SIZES[size]), path)

    stored = kept(setup, f"{name}.model", lambda path: kind.train(_classes(setup, 1)).save(path))
    model, photo = ww.load(stored), kept(setup, f"cells-{size}.jpg", make)
    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: [ask(model, photo).to_json()],
        ["classify", stored, photo],
        lambda answer: answer[0]["label"] == "bccd",
        decoding([photo]),
    )


def _classes(setup: Setup, size: int) -> Path:
    def make(folder: Path) -> None:
        for name in CLASSES:
            (folder / name).mkdir()
            for file in np.random.default_rng(0).permutation(setup.pictures(name)[:-4])[: OF_A_CLASS[size]]:
                save_photo(fitted(file, THUMBNAIL), folder / name / file.name)

    return kept(setup, f"classes-{OF_A_CLASS[size]}", make)


def _stain(size: tuple[int, int], seed: int = 0) -> NDArray[np.bool_]:
    heights = np.random.default_rng(seed).random((5, 6), np.float32)
    return cv2.resize(heights, size, interpolation=cv2.INTER_CUBIC) > 0.65


def _stained(setup: Setup, size: tuple[int, int], seed: int) -> NDArray:
    """Streets, with blood cells where the stain is."""
    streets, cells = (wall(setup.pictures(name)[seed:], size) for name in ("landmarks", "bccd"))
    return np.where(_stain(size, seed)[..., None], cells, streets)


def _stained_photo(setup: Setup, size: int) -> Path:
    return kept(
        setup, f"stained-{size}.jpg", lambda path: save_photo(_stained(setup, PHOTO_SIZES[size], 0), path)
    )


def _masked(setup: Setup, size: int) -> Path:
    def make(folder: Path) -> None:
        for part in "images", "masks":
            (folder / part).mkdir()
        for seed in range(8, 8 + MASKED_PHOTOS[size]):
            save_photo(_stained(setup, (640, 480), seed), folder / f"images/{seed}.jpg")
            Image.fromarray(_stain((640, 480), seed)).convert("L").save(folder / f"masks/{seed}.png")

    return kept(setup, f"masked-{MASKED_PHOTOS[size]}", make)


def _back_projection(folder: Path) -> Callable:
    photos, masks = (sorted((folder / part).iterdir()) for part in ("images", "masks"))
    return skin.opencv([cv2.imread(str(f)) for f in photos], [cv2.imread(str(f), 0) > 0 for f in masks])


JOBS = {
    "describe": describe,
    "search by look": search_by_look,
    "cluster": cluster,
    "train classifier": train_classifier,
    "classify": classify,
    "train pixels": train_pixels,
    "classify pixels": classify_pixels,
    "train blocks": train_blocks,
    "classify blocks": classify_blocks,
}
