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
GOOD_FIT = 0.7  # The user accepts a proposal of this IoU, and draws over one of over a half.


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
    yield Row(f"{title}: proposals accepted", edits["accepted"])
    yield Row(f"{title}: proposals passed over", edits["rejected"])
    yield Row(f"{title}: all edits", edits.total(), objects + len(names), "without proposals")


def label_all(labels, truth):
    """Follow the page's order, and wait for each training. Every key and every drawn box is an edit."""
    proposer, edits = Proposer(labels), Counter()
    while queue := proposer.queue():
        name = queue[0]
        missing, boxes, proposals = list(truth[name]), [], proposer.propose(name)
        while missing:  # Ending a photo drops the proposals that are left.
            if not proposals:
                edits["drawn"] += 1
                boxes.append(missing.pop(0))
                continue
            overlaps = box_iou([(box := proposals.pop(0).box)], missing)[0]
            if overlaps.max() <= 0.5:
                edits["rejected"] += 1
                continue
            true, is_good = missing.pop(overlaps.argmax()), overlaps.max() >= GOOD_FIT
            edits["accepted" if is_good else "drawn"] += 1
            boxes.append(box if is_good else true)
        labels.set(name, [("card", box) for box in boxes], is_done=True)
        edits["done"] += 1
        if proposer.is_training_due():
            proposer.train()
    return edits
