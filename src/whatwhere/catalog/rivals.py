"""Objects that claim the same place compete, on the parts where they differ."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.trials import Trial
from whatwhere.geometry.edge_cells import MARGIN, compare_cells, edge_field
from whatwhere.geometry.scores import ACCEPTED
from whatwhere.image.mipmap import Mipmap
from whatwhere.image.planes import GREY_STEP
from whatwhere.keypoints.glances import Photo

CW = 1.0


def winners(trials: list[Trial], photo: Photo) -> list[Trial]:
    """One trial for each place where an object was accepted, best first."""
    waiting = sorted(
        (t for t in trials if t.score >= 0.05),
        key=lambda trial: (-round(trial.score, 2), -trial.comparison.support),
    )
    found = []
    while waiting and waiting[0].score >= ACCEPTED:
        first = best = waiting.pop(0)
        rivals = [trial for trial in waiting if claim_one_place(first, trial)]
        labels = {first.label}
        for rival in rivals:
            if rival.label not in labels:
                labels.add(rival.label)
                if lead(rival, best, photo) > 0:
                    best = rival
        waiting = [t for t in waiting if t not in rivals and not claim_one_place(best, t)]
        from dataclasses import replace

        found.append(replace(best, score=first.score))
    return sorted(found, key=lambda trial: -trial.score)


def claim_one_place(a: Trial, b: Trial) -> bool:
    points = b.comparison.agreeing_points()
    if not len(points):
        return False
    if a.label == b.label and a.comparison.covers(points).mean() > 0.8:
        return True
    return 0.3 < a.area / b.area < 3.3 and a.comparison.explains(points).mean() > 0.4


def parts(a: Trial, b: Trial, photo: Photo) -> tuple[float, float, float, float]:
    pattern = a.reference.pattern
    side = min(max(min(math.sqrt(a.area) / photo.greys.pixel_size, pattern.side), 48), 200)
    template = pattern.draw(side, 8)
    to_photo = a.comparison.matrix @ template.to_reference
    to_b = np.linalg.solve(b.comparison.matrix, to_photo)
    b_edges, b_belongs = b.reference.pattern.edges(to_b, template.size)
    plane, inside = photo.greys.view(to_photo, template.size)
    counted, photo_edges = template.belongs & b_belongs & inside, edge_field(plane)
    between = compare_cells(template.edges, b_edges, counted, 8)
    of_a, of_b = (
        compare_cells(edges, photo_edges, counted, 8).best_likeness for edges in (template.edges, b_edges)
    )
    weights = (
        between.seen
        * (1 - between.best_likeness).clip(0.15, 1) ** 2
        * np.minimum(np.maximum(between.detail, between.photo_detail) / 0.3, 1)
    )
    edge = (weights * (of_a.clip(0.3) - of_b.clip(0.3))).sum(), weights.sum()

    coarse = np.array([[4, 0, 1.5], [0, 4, 1.5], [0, 0, 1]])
    size = template.size[0] // 4, template.size[1] // 4
    where = counted[1::4, 1::4][: size[1], : size[0]]
    ca, cb, cp = (
        _chroma(colours, matrix @ coarse, size)[:, where]
        for colours, matrix in (
            (a.reference.colours, template.to_reference),
            (b.reference.colours, to_b),
            (photo.colours, to_photo),
        )
    )
    if not where.any():
        return *edge, 0, 0
    apart = ca - cb
    gap = np.square(apart).sum(axis=0)
    shared = np.exp(-gap / 0.15**2)
    offset = cp - (ca + cb) / 2
    cast = (offset * shared).sum(axis=1, keepdims=True) / (shared.sum() + 0.05 * len(shared))
    offset -= cast
    miss_a, miss_b = (np.square(offset + sign * apart / 2).sum(axis=0) for sign in (-1, 1))
    weights = (1 - shared) ** 2
    lean = (miss_b - miss_a) / (miss_a + miss_b + 0.02)
    return *edge, (weights * lean).mean(), weights.mean()


def lead(a: Trial, b: Trial, photo: Photo) -> float:
    e, ew, c, cw = parts(a, b, photo)
    return e / (ew + 2) + CW * c / (cw + 0.05)


def _chroma(colours: list[Mipmap], matrix: NDArray, size: tuple[int, int]) -> NDArray:
    red, green, blue = (np.log(channel.view(matrix, size)[0] / GREY_STEP + 128 + 25) for channel in colours)
    return np.array([(red - green) * 0.9, (blue - (red + green) / 2) * 0.7])
