"""Fit the weights of `whatwhere.outlines.score`, on the development half of shapes and photos.

Run ``python -m calibration.outline_score DATA`` from benchmarks/.
A fifth of the painted shapes are not in the catalog.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.rows import Setup
from PIL import Image, ImageDraw
from recognition.shape_scenes import Scene, backgrounds, scenes, shows, signs, silhouettes
from scipy.optimize import minimize

from whatwhere.image import load
from whatwhere.image.filters.foreground import segment_foreground
from whatwhere.outlines.model import ShapeModel
from whatwhere.outlines.score import ShapeEvidence
from whatwhere.outlines.search import place_shapes
from whatwhere.outlines.voting import ShapeIndex

_ROUNDS, _MIXED_ROUNDS, _PHOTOS = 15, 10, 56  # The rest have many simple shapes.
_LEAST_WEIGHT, _FALSE_COST = 4, 4
_POLYGONS = {
    "triangle": [20, 200, 220, 200, 120, 27],
    "bracket": [20, 20, 80, 20, 80, 160, 180, 160, 180, 220, 20, 220],
    "wedge": [20, 60, 220, 90, 220, 130, 20, 160],
    "chevron": [20, 40, 120, 120, 220, 40, 220, 110, 120, 190, 20, 110],
    "bar": [20, 105, 190, 105, 225, 120, 190, 135, 20, 135],
}


def round_of(setup: Setup, turn: int) -> tuple[dict[str, ShapeModel], Iterator[Scene]]:
    """A catalog's shapes, and photos of them and of others."""
    random = np.random.default_rng(turn)
    pictures = silhouettes(setup, 0, 1 + turn)
    if turn < _MIXED_ROUNDS:
        pictures |= _some(signs(0), 12, random) | _some(_polygons(), 3, random)
    else:
        pictures |= _rounded(random) | _some(signs(0), 5, random)
    shapes = {
        label: ShapeModel.of(segment_foreground(load(each, colour=True)))
        for label, each in _some(pictures, 20, random).items()
    }
    photos = list(random.permutation(backgrounds(setup, 0)))
    return shapes, scenes(pictures, photos, _PHOTOS, turn, hidden=(0.2, 0.2, 0.05, 0.25)[turn % 4])


def tested_poses(setup: Setup, turn: int) -> Iterator[tuple[ShapeEvidence, bool]]:
    """The evidence of each pose that matters, and whether it is right."""
    shapes, photos = round_of(setup, turn)
    labels, index = list(shapes), ShapeIndex(list(shapes.values()))
    for scene in photos:
        right, picture = [], load(load(scene.jpeg, colour=turn % 5 != 4), colour=True)  # Some are grey.
        for each in sorted(place_shapes(index, picture), key=lambda each: -each.explained_length):
            label = labels[each.shape]
            transform = each.matrix @ np.linalg.inv(shapes[label].to_reference)
            if label.isupper() and any(label in placed.label != label for placed in scene.truth):
                continue  # A letter of a word is neither right nor wrong.
            if not any(other.shares_edges(each) for other in right):  # or else it loses, whatever its score
                is_right = any(shows(placed, label, transform) for placed in scene.truth)
                right += [each] * is_right
                yield each.evidence, is_right


def fit(poses: list[tuple[ShapeEvidence, bool]]) -> None:
    evidence, right = map(np.array, zip(*poses, strict=True))
    middles, spreads = evidence.mean(axis=0), evidence.std(axis=0)
    scaled, sides = (evidence - middles) / spreads, np.where(right, 1, -1)

    def loss(values: np.ndarray) -> float:
        losses = np.logaddexp(0, -sides * (scaled @ values[1:] + values[0]))
        return losses @ np.where(right, 1, _FALSE_COST) + values[1:] @ values[1:] / 2

    # Left free, the measures that overlap with agreement would turn its weight against it.
    bounds = [(None, None), (_LEAST_WEIGHT * spreads[0], None), *[(None, None)] * (len(spreads) - 1)]
    values = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x
    weights = values[1:] / spreads
    bias = values[0] - weights @ middles
    print(f"BIAS, WEIGHTS = {bias:.2f}, ShapeEvidence{tuple(weights.round(2).tolist())}")
    print(f"_TYPICAL = ShapeEvidence{tuple(np.median(evidence[right], axis=0).round(2).tolist())}")


def _some(
    pictures: dict[str, Image.Image], count: int, random: np.random.Generator
) -> dict[str, Image.Image]:
    return {label: pictures[label] for label in random.permutation(list(pictures))[:count].tolist()}


def _polygons() -> dict[str, Image.Image]:
    pictures = {label: Image.new("L", (480, 480)) for label in _POLYGONS}
    for label, corners in _POLYGONS.items():
        ImageDraw.Draw(pictures[label]).polygon([2 * each for each in corners], 255)
    return {label: picture.reduce(2) for label, picture in pictures.items()}


def _rounded(random: np.random.Generator) -> dict[str, Image.Image]:
    """Shapes with few corners, round or thin, in varying proportions."""
    y, x = np.mgrid[-1.2:1.2:480j, -1.2:1.2:480j]
    radius, thin = np.hypot(x, y), random.uniform(0.07, 0.17, 4)
    masks = {
        "dome": (radius < 1) & (y > random.uniform(-0.3, 0.3)),
        "arch": (np.hypot(x, y * random.uniform(0.7, 1.3) + 0.4) < 1) & (y > -0.4),
        "sector": (np.hypot(x + 0.8, y + 0.8) < 1.6) & (np.minimum(x, y) > -0.8),
        "crescent": (radius < 1) & (np.hypot(x - random.uniform(0.5, 0.9), y) > 0.9),
        "drop": (radius < 0.7) | ((x > 0.45) & (abs(y) < 0.85 * (1.1 - x))),
        "bauble": (radius < 0.85) | ((abs(y) < thin[0]) & (x > 0) & (x < 1.1)),
        "rod": np.hypot((abs(x) - 0.9).clip(0), y) < thin[1],
        "awl": np.hypot((abs(x) - 0.9).clip(0), y) < thin[2] * np.where(x > 0.1, 1, 0.65),
        "stake": (x > -1) & (abs(y) < np.minimum(thin[3], 0.4 * (1 - x))),
        "spoon": (np.hypot((x - 0.6) / 1.6, y) < 0.25) | ((abs(y) < 0.06) & (abs(x + 0.2) < 0.8)),
    }
    return {label: Image.fromarray(mask * np.uint8(255)).reduce(2) for label, mask in masks.items()}


if __name__ == "__main__":
    data = Setup(Path(sys.argv[1]), Path())
    fit([pose for turn in range(_ROUNDS) for pose in tested_poses(data, turn)])
