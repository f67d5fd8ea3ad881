"""Objects that the catalog lacks: how often they are named as others, and what the scores then mean.

It uses held-out photos, and the networks if ``WHATWHERE_NEURAL=1``. ``STEP=n`` thins the photos of the
calibration.
"""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from harness.rows import Cells, Row, Setup, Share

from recognition.object_sets import ObjectSet, object_set
from whatwhere.metrics.iou import box_iou

SETS = "grocery", "cards", "snacks", "logos", "belongings"
BINS = 0.1, 0.5, 0.7, 0.9, 0.99, 1


def rows(setup: Setup) -> Iterator[Row | Cells]:
    yield from _siblings(object_set(setup, "grocery"))
    for name in SETS:
        yield _calibration(object_set(setup, name))


def _siblings(data: ObjectSet) -> Iterator[Row]:
    catalog, shots, photos = data.new_catalog(), [], []
    for label, shot in data.objects.items():
        removal = catalog.remove(label)
        shots.append(bool(catalog.find(shot)))
        own = [photo for photo in data.queries if data.is_held_out(photo) and label in data.truth[photo.name]]
        photos += [bool(catalog.find(photo)) for photo in own]
        catalog.restore(removal)
    yield Row(
        "`grocery` without a product: its pack shot is named", Share(sum(shots), len(shots)), target="1"
    )
    yield Row("Its photos get an answer", Share(sum(photos), len(photos)), target="15%")


def _calibration(data: ObjectSet) -> Cells:
    """With every second pair of objects left out, so that held-out objects are on both sides."""
    known = [label for at, label in enumerate(sorted(set(data.labels))) if at % 4 < 2]
    catalog, counts = data.new_catalog(), Counter()
    for label in set(data.labels) - set(known):
        catalog.remove(label)
    for photo in list(filter(data.is_held_out, data.queries))[:: int(os.environ.get("STEP", 1))]:
        found, marked = catalog.find(photo, min_score=BINS[0]), data.dataset.boxes.get(photo, [])
        if not set(data.truth[photo.name]) & set(known):
            counts.update(["strangers"] + ["accepted"] * any(each.score >= 0.5 for each in found))
        for each in found:
            shown = data.truth[photo.name]
            if data.name in ("cards", "snacks"):  # An answer on an unmarked place counts for nothing.
                shown = [
                    thing.label for thing in marked if box_iou([each.box], [thing.box], over="smaller") > 0.5
                ]
                if not shown:
                    continue
            counts[np.searchsorted(BINS[1:-1], each.score, "right"), each.label in shown] += 1
    return Cells(
        {"Set": f"`{data.name}`", "Strangers accepted": f"{counts['accepted']} of {counts['strangers']}"}
        | {
            f"{low} to {high}": f"{counts[at, True]} of {counts[at, True] + counts[at, False]}"
            for at, (low, high) in enumerate(pairwise(BINS))
        }
    )
