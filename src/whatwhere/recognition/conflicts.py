"""Objects that claim the same place compete, on the parts where they differ.

Two flavours or volumes agree with a photo almost equally, since most of them is the same. So both are
laid over it in one frame, and only where they differ from each other does the photo get a say.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.hypothesis import Trial
from whatwhere.verification.colour import block_colours
from whatwhere.verification.edge_cells import compare_cells, edge_field
from whatwhere.verification.score import SCORE_THRESHOLD, ceiling

_LEAST_SCORE = 0.05  # of a rival
_SMALLEST_SIDE, _LARGEST_SIDE, _CELL_SIDE, _BLOCK_SIDE = 48, 240, 8, 4
_OTHER_HUE = 0.15  # a distance between logarithms
_EDGE_WEIGHT, _SCORE_WEIGHT = 2.0, 0.06  # beside colour's 1


def winners(trials: list[Trial], photo: QueryImage) -> list[Trial]:
    """One trial for each place where an object was accepted, best first. It takes the place's best score."""
    waiting = sorted(
        (trial for trial in trials if trial.score >= _LEAST_SCORE), key=lambda trial: -trial.score
    )
    found: list[Trial] = []
    while waiting and waiting[0].score >= SCORE_THRESHOLD:
        first = waiting.pop(0)
        rivals = [trial for trial in waiting if claim_one_place(first, trial)]
        best, *others = _best_of_each_label([first, *rivals])
        for other in others:
            if _lead(best, other, photo) < 0:
                best = other
        waiting = [trial for trial in waiting if trial not in rivals and not claim_one_place(best, trial)]
        found.append(replace(best, score=min(first.score, ceiling(math.sqrt(best.area)))))
    return sorted(found, key=lambda trial: -trial.score)


def claim_one_place(a: Trial, b: Trial) -> bool:
    """Whether `b` rests on the pixels that `a` explains. Overlapping objects do not, nor a small inset."""
    if not a.touches(b.box) or not len(points := b.comparison.agreeing_points()):
        return False
    explained = float(a.comparison.explains(points).mean())
    if a.label != b.label:
        return explained > 0.4 and 0.3 < a.area / b.area < 3.3
    covered = float(a.comparison.covers(points).mean())
    is_other_side = a.view != b.view and covered > 0.6
    return is_other_side or explained > min(
        max(covered / 2, 0.15), 0.4
    )  # also one window further along a facade


def _best_of_each_label(trials: list[Trial]) -> list[Trial]:
    """Of trials that come best score first: among those that score alike, the one that is best aligned."""
    best: dict[str, Trial] = {}
    for trial in trials:
        other = best.setdefault(trial.label, trial)
        if trial.score > other.score - 0.1 and trial.comparison.support > other.comparison.support:
            best[trial.label] = trial
    return list(best.values())


def _lead(a: Trial, b: Trial, photo: QueryImage) -> float:
    """Positive if the photo shows `a` rather than `b`."""
    pattern = a.reference.template
    side = min(math.sqrt(a.area) / photo.greys.pixel_size, pattern.side, _LARGEST_SIDE)
    frame = pattern.draw(max(side, _SMALLEST_SIDE), _CELL_SIDE)
    to_photo = a.comparison.matrix @ frame.to_reference
    to_b = np.linalg.solve(b.comparison.matrix, to_photo)
    b_edges, in_b = b.reference.template.edges(to_b, frame.size)
    plane, in_photo = photo.greys.view(to_photo, frame.size)
    counted = frame.mask & in_b & in_photo

    views = (a.reference.colours, frame.to_reference), (b.reference.colours, to_b), (photo.colours, to_photo)
    hues = [block_colours(channels, matrix, counted, _BLOCK_SIDE)[1:] for channels, matrix in views]
    by_edges = _lead_in_edges(frame.edges, b_edges, edge_field(plane), counted)
    return (
        _EDGE_WEIGHT * by_edges
        + _lead_in_hue(*hues)
        + _SCORE_WEIGHT * (a.evidence.log_odds - b.evidence.log_odds)
    )


def _lead_in_edges(a: NDArray, b: NDArray, photo: NDArray, counted: NDArray[np.bool_]) -> float:
    between = compare_cells(a, b, counted, _CELL_SIDE)
    detail = np.minimum(np.maximum(between.detail, between.photo_detail) / 0.3, 1)
    weights = between.seen * detail * (1 - between.best_similarity).clip(0.1, 1) ** 2
    # Below 0.3 a likeness is chance, as under glare or a finger, and favours neither.
    of_a, of_b = (
        compare_cells(edges, photo, counted, _CELL_SIDE).best_similarity.clip(0.3) for edges in (a, b)
    )
    return float((weights * (of_a - of_b)).sum() / (weights.sum() + 2))


def _lead_in_hue(a: NDArray, b: NDArray, photo: NDArray) -> float:
    if not (blocks := a.shape[1]):
        return 0.0
    distances = np.hypot(*(a - b))
    alike = np.exp(-np.square(distances / _OTHER_HUE))
    # Where the two are alike, what the photo adds is the colour of its light.
    cast = ((photo - (a + b) / 2) * alike).sum(axis=1, keepdims=True) / (alike.sum() + 0.05 * blocks)
    off_a, off_b = (np.square(photo - cast - hues).sum(axis=0) for hues in (a, b))
    weights = (1 - alike) ** 2 * np.maximum(
        distances / (3 * _OTHER_HUE), 1
    ) ** 2  # Blue for orange is no accident.
    return float(
        (weights * (off_b - off_a) / (off_a + off_b + _OTHER_HUE**2)).sum() / (weights.sum() + 0.05 * blocks)
    )
