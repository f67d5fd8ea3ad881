"""Hypotheses from what things look like to pretrained networks, for objects that no plane of keypoints fits.

Templates of a light network propose regions. So do the whole photo, and the poses that keypoints left in
doubt. Each region is then cut out, described again at one size by both networks, and compared with every
likely reference.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from whatwhere.metrics.iou import box_iou
from whatwhere.recognition.embedding import CLASS_SIZE, ViewAppearance, appearance_of
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Proposals, Query
from whatwhere.recognition.store import ReferenceStore
from whatwhere.simd import in_parallel
from whatwhere.verification.score import SCORE_THRESHOLD

if TYPE_CHECKING:
    from whatwhere.recognition.template_correlation import FeatureLevel, TemplatePeaks
    from whatwhere.recognition.verifiers.appearance import AppearanceHypothesis, AppearanceVerifier

_PHOTO_SIDE = 1920  # the most pixels at which the photo is loaded, to cut regions from
_BATCH = 4  # regions that are described together. It is fixed, so that threads cannot change the answer.
_SHORTLIST_ROWS = 8192  # views that are ranked at a time


@dataclass(frozen=True)
class AppearanceSource:
    """Proposes boxes. It does nothing for a catalog without embeddings, which never loads a network."""

    def propose(self, query: Query) -> list[Proposals]:
        if not (len(query.store) and query.store.is_neural):
            return []
        from whatwhere.recognition.template_correlation import correlate, feature_pyramid
        from whatwhere.recognition.verifiers.appearance import AppearanceVerifier

        picture, store = query.photo.picture(_PHOTO_SIDE), query.store
        is_small = len(store) <= query.options.appearance.max_views
        views = _appearances(store, store.view_ids() if is_small else ())
        levels = feature_pyramid(picture, _scale(query, picture.pixels.shape, views))
        views = views or _appearances(store, _shortlist(query, levels))
        peaks = correlate(levels, [each.templates for each in views.values()])
        verifier = AppearanceVerifier(query, picture, views, peaks)
        return [Proposals(_verified(query, verifier, peaks))]


def _appearances(store: ReferenceStore, views: Iterable[int]) -> dict[int, ViewAppearance]:
    return {view: appearance_of(store.embedding(view).details) for view in views}


def _scale(query: Query, shape: tuple[int, ...], views: dict[int, ViewAppearance]) -> float:
    """A photo is enlarged if it is small, or if a reference is, since its object then may be too."""
    options = query.options.appearance
    areas = [math.prod(np.subtract(each.box[2:], each.box[:2])) for each in views.values()]
    has_small_view = min(areas, default=math.inf) < options.small_view_side**2
    wanted = math.inf if has_small_view else max(options.min_photo_side / max(shape), 1)
    return min(wanted, options.max_enlargement, math.sqrt(options.max_pixels / (shape[0] * shape[1])))


def _shortlist(query: Query, levels: list["FeatureLevel"]) -> list[int]:
    """The views whose mean cell is most like some window's, and the likeliest by keypoints."""
    from whatwhere.learning.matmul import Affine
    from whatwhere.recognition.template_correlation import window_vectors

    (ids, vectors), count = query.store.vectors, query.options.appearance.max_views
    product = Affine(window_vectors(levels).T, padding=-np.inf)
    parts = [
        vectors[start : start + _SHORTLIST_ROWS, CLASS_SIZE:] for start in range(0, len(ids), _SHORTLIST_ROWS)
    ]
    best = np.concatenate(list(in_parallel(lambda part: product(part).max(axis=1), parts)))
    by_cells = ids[np.argsort(-best, kind="stable")]
    poses = sorted(query.hypotheses, key=lambda each: -each.evidence.log_odds)
    by_keypoints = list(dict.fromkeys(each.view for each in poses))[: count // 4]
    chosen = list(dict.fromkeys(by_keypoints + by_cells[:count].tolist()))[:count]
    if query.wanted is not None:
        chosen += by_cells[np.isin(by_cells, query.wanted.ids)][: count // 2].tolist()
    return chosen


def _verified(query: Query, verifier: "AppearanceVerifier", peaks: "TemplatePeaks") -> list[Hypothesis]:
    """Verify the best peaks while they show known objects, and other regions if none surely does."""
    options, hypotheses = query.options.appearance, list["AppearanceHypothesis"]()
    found = [each.box for each in query.accepted() if each.is_exact]
    order = np.argsort(-peaks.scores, kind="stable")
    boxes = peaks.boxes[order[peaks.scores[order] >= options.min_peak]]
    boxes = _outside(query, boxes[query.photo.is_searched((boxes[:, :2] + boxes[:, 2:]) / 2)], found)
    fruitless = 0  # batches in a row
    # The more has been found, the likelier is a shelf with more to come.
    while len(boxes) and len(hypotheses) < options.max_regions and fruitless <= len(found) // _BATCH:
        batch, boxes = _best_apart(boxes, options.max_iou)
        hypotheses += (new := list(in_parallel(verifier.verify_box, batch)))
        found += (plausible := [each.box for each in new if each.score >= options.min_plausible_score])
        fruitless = 0 if plausible else fruitless + 1
        boxes = _outside(query, boxes, [each.box for each in new if each.score >= SCORE_THRESHOLD])
    is_open = (
        len(found) <= _BATCH
        and not query.accepted()
        and all(each.score < options.confident_score for each in hypotheses)
    )
    if is_open and query.photo.is_searched(np.array([query.photo.size]) / 2)[0]:
        doubtful = [each for each in query.of_basis("keypoints") if each.pose_score >= options.min_pose_score]
        hypotheses += map(verifier.verify_pose, sorted(doubtful, key=lambda each: -each.pose_score)[:1])
        hypotheses.append(verifier.verify_box(np.array([0, 0, *query.photo.size]) - 0.5))
    return verifier.concluded(hypotheses)


def _best_apart(
    boxes: NDArray[np.float64], max_iou: float
) -> tuple[list[NDArray[np.float64]], NDArray[np.float64]]:
    """A batch of the first boxes under non-maximum suppression, and the boxes that are left."""
    batch = list[NDArray[np.float64]]()
    while len(boxes) and len(batch) < _BATCH:
        batch.append(boxes[0])
        boxes = boxes[box_iou(boxes, boxes[:1])[:, 0] < max_iou]
    return batch, boxes


def _outside(
    query: Query, boxes: NDArray[np.float64], found: list[tuple[float, float, float, float]]
) -> NDArray[np.float64]:
    """The boxes that no found object would suppress."""
    overlaps = box_iou(boxes, found, over="smaller").max(axis=1, initial=0)
    return boxes[overlaps < query.options.conflicts.max_box_overlap]
