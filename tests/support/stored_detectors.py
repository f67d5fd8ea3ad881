"""The committed detectors of every method, and what they are asked."""

import numpy as np
from PIL import Image
from stored_models import FIXTURES

SCENE, ANSWERS = FIXTURES / "scene.png", FIXTURES / "detectors.json"


def detections_of(detector, min_score):
    """The first object has moved since the previous frame."""
    previous, frame = np.split(np.asarray(Image.open(SCENE)), 2)
    return frame, detector.detect(frame, min_score, previous=previous)


def answers_of(detector):
    """Each object's class, box and log odds, in which a change shows even where the score is near 1."""
    return sorted(
        [detector.labels.index(each.label), *map(float, each.box), np.log(each.score / (1 - each.score))]
        for each in detections_of(detector, 0.5)[1]
    )
