"""The edits with which a simulated user boxes every playing card in 40 photos, with proposals and without."""

import csv
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from harness.rows import Row

from whatwhere.metrics.iou import box_iou
from whatwhere.server.labelling.boxes import BoxLabels
from whatwhere.server.labelling.proposals import Proposer

PHOTOS = 40
GOOD_FIT = 0.7  # The user accepts a proposal of this IoU, and draws the box otherwise.


def rows(setup):
    folder, truth = setup.folder("cards"), defaultdict(list)
    for table in "truth.csv", "others.csv":
        with (folder / table).open(newline="") as file:
            for row in csv.DictReader(file):
                truth[row["query"]].append([float(row[edge]) for edge in ("xmin", "ymin", "xmax", "ymax")])
    names = setup.sample(np.random.default_rng(0).permutation(sorted(truth))[:PHOTOS], 7)
    with tempfile.TemporaryDirectory() as work:
        for name in names:
            shutil.copy(folder / "queries" / name, work)
        edits = label_all(BoxLabels(Path(work), Path(work, "boxes.json")), truth)
    title, objects = f"Labelling {len(names)} photos of cards", sum(len(truth[name]) for name in names)
    yield Row(f"{title}: boxes drawn", edits["drawn"], objects, "without proposals")
    yield Row(f"{title}: keys that accept one proposal", edits["accepted"])
    yield Row(f"{title}: keys that remove one", edits["rejected"])
    yield Row(f"{title}: keys that accept all and end a photo", edits["all accepted"])
    yield Row(f"{title}: keys that only end a photo", edits["done"], len(names), "without proposals")
    yield Row(f"{title}: all edits", edits.total(), objects + len(names), "without proposals")


def label_all(labels, truth):
    """Follow the page's order, and wait for each training. Every key and every drawn box is an edit."""
    proposer, edits = Proposer(labels), Counter()
    while queue := proposer.queue():
        name = queue[0]
        boxes, own = corrected([each.box for each in proposer.propose(name)], truth[name])
        edits += own
        labels.set(name, [("card", box) for box in boxes], is_done=True)
        if proposer.is_training_due():
            proposer.train()
    return edits


def corrected(proposals, objects):
    """A photo's boxes, and the edits that make them.

    The user draws what no proposal fits, which replaces any proposal at that place. Then a key accepts or
    removes each proposal in turn, until the rest are all good or all bad, and one more key ends the photo.
    """
    missing, is_good = list(objects), []
    for box in proposals:
        overlaps = box_iou([box], missing)[0] if missing else np.zeros(1)
        is_good.append(overlaps.max() >= GOOD_FIT)
        if is_good[-1]:
            missing.pop(overlaps.argmax())
    judged = list(zip(proposals, is_good, strict=True))
    is_covered = [bool(missing) and box_iou([box], missing).max() > 0.5 for box in proposals]
    left = [good for good, covered in zip(is_good, is_covered, strict=True) if not covered]
    # A good proposal that a neighbour's new box replaces has to be drawn too.
    edits = Counter(drawn=len(missing) + sum(is_good) - sum(left))
    while len(set(left)) > 1:
        edits["accepted" if left.pop(0) else "rejected"] += 1
    edits["all accepted" if any(left) else "done"] += 1
    return missing + [box for box, good in judged if good], edits
