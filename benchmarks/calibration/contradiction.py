"""Train the network of `whatwhere.verification.contradiction`:  python -m calibration.contradiction DATA

Each made-up print is photographed twice under the same conditions, once as it is and once as a sibling. The
cells in which the two photos differ are the contradictions. Every second photo of `grocery` (MIT licence) and
`cards` (Apache 2.0) adds real hands, light and look-alikes, and the others are held out. It needs PyTorch,
and takes about a quarter of an hour.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import chain, permutations
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

import whatwhere as ww
from calibration.prints import PHOTOS, natural_photos, new_design, recoloured, sibling
from calibration.wear import photographs
from whatwhere.datasets import read_dataset
from whatwhere.image import load
from whatwhere.image.resample.mipmap import Mipmap, channels_of
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.metrics.iou import box_iou
from whatwhere.recognition.options import DEFAULTS
from whatwhere.recognition.pipeline import run_stages
from whatwhere.recognition.protocols import Query
from whatwhere.verification import contradiction
from whatwhere.verification.cell_features import CELL_SIDE, FEATURE_COUNT, Channels
from whatwhere.verification.edge_cells import MARGIN
from whatwhere.verification.reference_template import ReferenceTemplate

KINDS = {"pack": 0.3, "cover": 0.2, "card": 0.1, "form": 0.04, "code": 0.03, "mark": 0.15, "scene": 0.18}
WIDTH = 24
PRINTS = 13_000
EPOCHS = 15


def examples_of(seed):
    """Cell features and labels: of a print's own photo, and of its sibling's if that visibly differs."""
    random = np.random.default_rng(seed)
    design = new_design(random, random.choice(list(KINDS), p=list(KINDS.values())))
    shown = recoloured(random, design) if design.kind == "mark" and random.random() < 0.85 else design
    reference = design.drawn()
    prints = [reference if shown is design else shown.drawn()]
    prints += [sibling(random, shown).drawn()] if design.kind != "scene" else []
    if design.kind in ("pack", "cover") and random.random() < 0.12:  # another flavour, in the same print
        prints[1] = Image.merge(
            "RGB",
            [reference.getchannel(int(channel)) for channel in np.roll([0, 1, 2], random.choice([1, 2]))],
        )
    photos = photographs(random, design, prints, prints[-1])
    if design.kind == "pack" and random.random() < 0.4:  # Shops' pictures are often small.
        reference = reference.resize(np.multiply(design.size, random.uniform(0.6, 0.9)).astype(int).tolist())
    template, colours = ReferenceTemplate(load(reference)), channels_of(load(reference, colour=True))
    x, y = np.divide(photos[0].shape[1::-1], reference.size)
    matrix = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    max_side = contradiction.MAX_SIDE_OF_FINE_PRINT if template.is_fine_print else contradiction.MAX_SIDE
    for photo in photos:
        channels = Channels(Mipmap(load(photo).pixels, np.eye(3)), channels_of(load(photo, colour=True)))
        features, to_photo = contradiction.features_at(template, colours, channels, matrix, max_side)
        labels = differing_cells(photo, photos[0], to_photo, features.shape[:2]) & (features[..., 0] > 0.3)
        detail = features[..., 0] * features[..., 1]
        would_be_found = (detail * (features[..., 5] > 0.55)).sum() > 0.2 * detail.sum() + 1
        if would_be_found and (
            photo is photos[0] or labels.sum() >= min(3 + 0.04 * detail.sum() / max(detail.max(), 0.1), 14)
        ):
            yield features.astype(np.float16), labels


def differing_cells(a, b, to_picture, shape):
    """Where two pictures differ by a good part of their contrast."""
    size = CELL_SIDE * shape[1] + 2 * MARGIN, CELL_SIDE * shape[0] + 2 * MARGIN
    difference = cv2.absdiff(a, b).max(axis=2) > 10 + 0.4 * a.std()
    warped = cv2.warpPerspective(
        np.float32(difference), to_picture, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    return cv2.resize(warped[MARGIN:-MARGIN, MARGIN:-MARGIN], shape[::-1], interpolation=cv2.INTER_AREA) > 0.1


def real_examples(folder):
    """The poses that a search accepts in every second photo of a set, each in several colour orders."""
    dataset = read_dataset(folder)
    options = replace(DEFAULTS, verification=replace(DEFAULTS.verification, checks_contradictions=False))

    @cache
    def store_without(label):
        catalog = ww.Catalog(neural=False)
        catalog.add([file for file in sorted(dataset.objects.iterdir()) if file.stem != label])
        return catalog.snapshot()

    for file in dataset.queries[::2]:
        photo, left_out = QueryImage(file), [None] if dataset.boxes else [None, dataset.truth[file][0]]
        found = [run_stages(Query(store_without(label), photo, options)).accepted() for label in left_out]
        for hypothesis, is_right in _with_truth(dataset, file, list(chain(*found))):
            reference, matrix = hypothesis.reference, hypothesis.comparison.matrix
            # Sets with boxes have many more poses, most of them wrong.
            orders = list(permutations(range(3))) * (1 if dataset.boxes else 2)
            for at, order in enumerate(orders[:: 2 if dataset.boxes and not is_right else 1]):
                known, seen = (
                    [colours[channel] for channel in order] for colours in (reference.colours, photo.colours)
                )
                side = contradiction.MAX_SIDE * 0.95**at
                features, _ = contradiction.features_at(
                    reference.template, known, Channels(photo.greys, seen), matrix, side
                )
                yield features.astype(np.float16), np.full(features.shape[:2], 0 if is_right else 0.5)


def _with_truth(dataset, file, hypotheses):
    """The best aligned hypothesis of each label and source on each marked thing, and whether it is right."""
    things = dataset.boxes.get(file)
    if things is None:  # Only the main object is labelled, and its own largest pose says where it is.
        own = [each for each in hypotheses if each.label in dataset.truth[file]]
        things = [max(own, key=lambda each: each.area)] if own else []
    for thing in things:
        on_it = [
            each for each in hypotheses if box_iou(np.array([each.box]), np.array([thing.box]))[0, 0] > 0.4
        ]
        best = {
            (each.label, each.basis): each for each in sorted(on_it, key=lambda each: each.comparison.support)
        }
        yield from ((each, each.label == thing.label) for each in best.values())


class Network(nn.ModuleDict):
    """As `contradiction.run_network`, for batches."""

    def __init__(self, examples):
        seen = np.concatenate([each[0][each[0][..., 0] > 0] for each in examples[::20]]).astype(np.float32)
        layers = {
            "input": nn.Linear(FEATURE_COUNT, WIDTH),
            "cells": nn.Linear(WIDTH, 1),
            "head": nn.Linear(WIDTH, WIDTH),
        }
        layers |= {"summary": nn.Linear(2 * WIDTH, WIDTH), "verdict": nn.Linear(WIDTH, 1)}
        for layer, dilation in enumerate(contradiction.DILATIONS):
            layers[f"local{layer}"] = nn.Conv2d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation)
            layers[f"global{layer}"] = nn.Linear(2 * WIDTH, WIDTH)
        super().__init__(layers)
        self.means, self.deviations = torch.tensor(seen.mean(axis=0)), torch.tensor(seen.std(axis=0))

    def forward(self, features):
        is_seen = (features[..., :1] > 0).float()

        def pooled(values):
            return torch.cat(
                [values.sum((1, 2)) / is_seen.sum((1, 2)).clamp(1), values.flatten(1, 2).max(1)[0]], 1
            )

        hidden = self["input"]((features - self.means) / self.deviations).relu() * is_seen
        for layer in range(len(contradiction.DILATIONS)):
            local = self[f"local{layer}"](hidden.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            hidden = hidden + (local + self[f"global{layer}"](pooled(hidden))[:, None, None]).relu() * is_seen
        summary = self["summary"](pooled(self["head"](hidden).relu() * is_seen)).relu()
        return self["verdict"](summary)[:, 0], self["cells"](hidden)[..., 0]

    def arrays(self):
        """The weights as `run_network` takes them."""
        state = dict(self.state_dict())
        state["input.weight"] = state["input.weight"] / self.deviations
        state["input.bias"] = state["input.bias"] - state["input.weight"] @ self.means
        return {
            name: (values.permute(2, 3, 1, 0).flatten(0, 2) if values.ndim == 4 else values.t())
            .numpy()
            .astype(np.float16)
            for name, values in state.items()
        }


def batches(random, examples, cells=12_000):
    """Examples of about one shape together, padded with unseen cells."""
    by_shape = defaultdict(list)
    for at in random.permutation(len(examples)):
        by_shape[tuple(-(-side // 4) * 4 for side in examples[at][1].shape)].append(examples[at])
    parts = []
    for shape, group in by_shape.items():
        count = min(max(cells // (shape[0] * shape[1]), 6), 32)
        parts += [(shape, group[at : at + count]) for at in range(0, len(group), count)]
    for shape, group in (parts[at] for at in random.permutation(len(parts))):
        features, labels = (
            np.zeros((len(group), *shape, FEATURE_COUNT), np.float32),
            np.zeros((len(group), *shape), np.float32),
        )
        for at, (own_features, own_labels) in enumerate(group):
            rows, columns = own_labels.shape
            features[at, :rows, :columns], labels[at, :rows, :columns] = own_features, own_labels
        for axis, shifts in (1, [7, 13]), (2, [6, 12]):
            if random.random() < 0.5:
                features, labels = np.flip(features, axis).copy(), np.flip(labels, axis).copy()
                features[..., shifts] *= -1
        yield torch.from_numpy(features), torch.from_numpy(labels)


def trained(examples, epochs=EPOCHS, rate=5e-3):
    torch.manual_seed(0)
    network, random = Network(examples), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.03)
    steps = sum(1 for _ in batches(random, examples))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=epochs * steps, pct_start=0.1)
    for epoch in range(epochs):
        total = 0
        for features, labels in batches(random, examples):
            verdicts, cells = network(features)
            # Real look-alikes have no labels for their cells, and all of those are 0.5.
            is_seen = ((features[..., 0] > 0) & (labels != 0.5)).float()
            of_cells = (cross_entropy(cells, labels, reduction="none") * is_seen).sum((1, 2)) / is_seen.sum(
                (1, 2)
            ).clamp(1)
            of_verdicts = cross_entropy(verdicts, labels.amax((1, 2)).ceil(), reduction="none")
            optimiser.zero_grad()
            ((of_verdicts + 4 * of_cells).sum() / 32).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            schedule.step()
            total += of_verdicts.sum().item()
        print(f"epoch {epoch + 1}: {total / len(examples):.3f}", flush=True)
    return network


if __name__ == "__main__":
    PHOTOS.extend(natural_photos(Path(sys.argv[1])))
    made_up = [example for seed in range(PRINTS) for example in examples_of(seed)]
    real = [example for name in ("grocery", "cards") for example in real_examples(Path(sys.argv[1], name))]
    np.savez(Path(contradiction.__file__).with_suffix(".npz"), **trained(made_up + real).arrays())
