"""The committed classifiers of every kind, and what they are asked."""

import lzma
from pathlib import Path

import numpy as np
from PIL import Image

import whatwhere as ww

FIXTURES = Path(__file__).parents[1] / "storage/fixtures"
PICTURE, ANSWERS = FIXTURES / "picture.png", FIXTURES / "categories.json"


def content_of(name):
    return lzma.decompress((FIXTURES / f"{name}.model.xz").read_bytes())


def answers_of(model):
    """As logarithms, in which a change shows even where the model is sure."""
    picture = np.asarray(Image.open(PICTURE))
    if isinstance(model, ww.PixelClassifier):
        scores = model.probability(picture)[::16, ::16].astype(float)
    elif isinstance(model, ww.BlockClassifier):
        scores = model.label(picture).probabilities
    else:
        answers = [model.classify(each) for each in (picture, picture[:70, :80, ::-1] // 2)]
        scores = [[answer.scores[label] for label in model.labels] for answer in answers]
    return np.log(np.ravel(scores) + 1e-300)
