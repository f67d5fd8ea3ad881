"""The main job on real photos: `Catalog.find` beside the OpenCV pipeline."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Note, Row, Setup, Share, skippable

import whatwhere as ww
from recognition.object_sets import PEER, ObjectSet, object_set
from whatwhere.image import load

_TARGETS = {  # of accuracy, and of speed
    "dvds": ("one miss at most", "10x"),
    "books": ("one miss at most", "5x"),
    "paintings": ("one miss at most", "5x"),
    "museum": ("one miss at most", ""),
    "grocery": ("90%", ""),
    "landmarks": ("90%", ""),
}


def rows(setup: Setup) -> Iterator[Row | Note]:
    for name in _TARGETS:
        yield from skippable(name, _best_answers(setup, name))
    yield from skippable("dvds/originals", _camera_files(setup))
    yield from skippable("cereal", _instances(setup))


def _best_answers(setup: Setup, name: str) -> Iterator[Row | Note]:
    data = object_set(setup, name)
    photos, (accuracy_target, speed_target) = data.queries, _TARGETS[name]
    ours, peer = both = data.race(photos)
    right = (data.accuracy(photos, runs.answers) for runs in both)
    yield Row(f"`{name}`: best answer right", *right, PEER, target=accuracy_target)

    held_out = [data.is_held_out(photo) for photo in photos]
    half = list(compress(photos, held_out))
    right = (data.accuracy(half, list(compress(runs.answers, held_out))) for runs in both)
    yield Row(f"`{name}`: the same on the held-out half", *right, PEER)
    yield Row(f"`{name}`: time a photo", ours.mean, peer.mean, PEER, "ms", speed_target)
    if misses := [miss for miss in data.score(photos, ours.answers).failures if not miss.is_best_right]:
        listed = (f"{miss.query} ({miss.wrong[0] if miss.wrong else 'nothing'})" for miss in misses)
        yield Note(f"Missed in `{name}`, with the answer given: {', '.join(listed)}.")


def _camera_files(setup: Setup) -> Iterator[Row]:
    data, photos = object_set(setup, "dvds"), setup.sample(setup.pictures("dvds/originals"))
    ours, peer = both = data.race(photos)
    yield Row(
        "`dvds/originals`: best answer right", *(data.accuracy(photos, runs.answers) for runs in both), PEER
    )
    yield Row("`dvds/originals`: time a photo", ours.mean, peer.mean, PEER, "ms", "5x")


def _instances(setup: Setup) -> Iterator[Row]:
    data = object_set(setup, "cereal")
    ours, peer = both = data.race(data.queries)
    found, wrong = zip(*(_found_and_wrong(data, runs.answers) for runs in both), strict=True)
    yield Row("`cereal`: instances found", *found, PEER, target="all")
    yield Row("`cereal`: wrong detections", *wrong, PEER, target="none")
    yield Row("`cereal`: time a photo", ours.mean, peer.mean, PEER, "ms")


def _found_and_wrong(data: ObjectSet, answers: list[list[ww.Detection]]) -> tuple[Share, int]:
    pairs = zip(data.queries, answers, strict=True)
    inside = [[each for each in found if _is_mostly_inside(each, photo)] for photo, found in pairs]
    report = data.score(data.queries, inside)
    return Share(report.found, report.found + report.missed), report.wrong


def _is_mostly_inside(detection: ww.Detection, photo: Path) -> bool:
    corners = detection.corners.astype(np.float32)
    frame = ww.geometry.outline(np.eye(3), load(photo).size).astype(np.float32)
    return cv2.intersectConvexConvex(corners, frame)[0] >= 0.5 * cv2.contourArea(corners)
