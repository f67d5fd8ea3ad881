"""Skin by the pixel classifier, on photos that it was not trained on, beside OpenCV's back-projection."""

import cv2
import numpy as np
from harness.rows import Note, Row
from harness.timing import in_turns
from PIL import Image
from sklearn.metrics import f1_score, roc_auc_score

from whatwhere.categories.segmentation.pixels import PixelClassifier
from whatwhere.image import load

FOLDS = 5
STRIDE = 13  # every so many pixels are scored
HISTOGRAM = [0, 1, 2], [32] * 3, [0, 256] * 3
PEER = "OpenCV calcBackProject"


def opencv(photos, masks):
    """Jones and Rehg's classifier from OpenCV's parts, as a function of a photo."""
    channels, bins, ranges = HISTOGRAM
    pairs = zip(photos, masks, strict=True)
    skin = sum(cv2.calcHist([photo], channels, mask.view(np.uint8), bins, ranges) for photo, mask in pairs)
    anything = sum(cv2.calcHist([photo], channels, None, bins, ranges) for photo in photos)
    table = cv2.Mat((skin / (anything + 1)).astype(np.float32), wrap_channels=False)
    return lambda photo: cv2.calcBackProject([photo], channels, table, ranges, 255)


def trainers():
    return {
        "default": lambda photos, masks: PixelClassifier.train(photos, masks).probability,
        "colour alone": lambda photos, masks: PixelClassifier.train(photos, masks, cues="colour").probability,
        "peer": opencv,
    }


def held_out(train, photos, masks):
    """Each photo's scores, from a model of the other folds."""
    scores = [None] * len(photos)
    for fold in range(FOLDS):
        others = [number for number in range(len(photos)) if number % FOLDS != fold]
        score = train([photos[number] for number in others], [masks[number] for number in others])
        scores[fold::FOLDS] = [score(photo).ravel()[::STRIDE] for photo in photos[fold::FOLDS]]
    return scores


def rows(setup):
    folder = setup.folder("pratheepan_skin")
    files = setup.sample(sorted((folder / "images").iterdir()), 10)
    photos = [load(file, colour=True).pixels for file in files]
    masks = [load(folder / "masks" / f"{file.stem}.png").pixels > 127 for file in files]
    truths = [mask.ravel()[::STRIDE] for mask in masks]
    scores = {name: held_out(train, photos, masks) for name, train in trainers().items()}

    def area(name, part=slice(None)):
        return roc_auc_score(np.concatenate(truths[part]), np.concatenate(scores[name][part]))

    def f1(name, half):
        return f1_score(np.concatenate(truths), np.concatenate(scores[name]) > half)

    yield Row("pratheepan_skin: ROC area", area("default"), area("peer"), PEER, target="0.93")
    odd = slice(1, None, 2)
    yield Row("The same, on every second photo", area("default", odd), area("peer", odd), PEER)
    yield Row("The same, on all, by colour alone", area("colour alone"), area("peer"), PEER)
    yield Row("pratheepan_skin: F1 of the mask", f1("default", 0.5), f1("peer", 127), PEER)
    yield Note(
        f"{FOLDS} folds by photo. The cues were designed on the photos that 'every second' leaves out."
    )

    default, plain, peer = (train(photos, masks) for train in trainers().values())
    for size in (640, 480), (4000, 3000):
        frames = [np.asarray(Image.fromarray(photo).resize(size)) for photo in photos[:3]]
        *ours, theirs = in_turns([default, plain, peer], frames * (1 if size[0] > 1000 else 10))
        for name, runs in zip(("all chosen cues", "colour alone"), ours, strict=True):
            yield Row(
                f"Probabilities at {size[0]} x {size[1]}, {name}", runs.median, theirs.median, PEER, "ms"
            )
    yield from _uci(setup, plain, peer)


def _uci(setup, from_photos, peer_from_photos):
    """Single colours, so only colour can serve. No colour is both trained on and scored."""
    with np.load(setup.folder("uci_skin") / "skin.npz") as table:
        rgb, skin = table["rgb"], table["skin"]
    colours = np.unique(rgb.astype(int) @ [65536, 256, 1], return_inverse=True)[1]
    trained = (np.random.default_rng(0).random(len(rgb)) < 0.5)[colours]
    count = trained.sum() // 400 * 400  # as a picture that is small enough to be counted unreduced
    picture, mask = rgb[trained][:count].reshape(-1, 400, 3), skin[trained][:count].reshape(-1, 400)
    ours, peer = PixelClassifier.train([picture], [mask]).probability, opencv([picture], [mask])
    scored, truth = rgb[~trained], skin[~trained]
    found = _of_colours(ours, scored), _of_colours(peer, scored) / 255
    yield Row("uci_skin: ROC area", *(roc_auc_score(truth, each) for each in found), PEER)
    yield Row("uci_skin: accuracy", *(np.mean((each > 0.5) == truth) for each in found), PEER)
    areas = (roc_auc_score(skin, _of_colours(score, rgb)) for score in (from_photos, peer_from_photos))
    yield Row("uci_skin: ROC area, trained on pratheepan_skin", *areas, PEER)


def _of_colours(score, colours):
    """They are laid out as a picture, since a single row would be too long to be classified unreduced."""
    return score(np.resize(colours, (len(colours) // 400 + 1, 400, 3))).ravel()[: len(colours)]
