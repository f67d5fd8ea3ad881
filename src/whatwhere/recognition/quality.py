"""How well a picture will serve as a reference, and what would make it better.

Most checks read the keypoints that adding has at hand, and go on to the pixels only to confirm a fault.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import load, load_mask
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.embedding import VECTOR_SCALE, appearance_of
from whatwhere.recognition.grade import Fault, Grade, Limits
from whatwhere.recognition.reference import Reference, obstacle_to_keypoints
from whatwhere.recognition.shortlist import poses_of, shortlist
from whatwhere.recognition.store import ReferenceStore
from whatwhere.verification.refine import verify

# Each pair has the limit beyond which a picture is fair, and the one beyond which it is poor.
_MIN_SIDE = Limits(160, 80)  # pixels, of a square of the picture's area
_MAX_FINE_SCALE = Limits(2.6, 4.5)  # pixels, the lower quartile of the keypoints' scales
_MIN_FEATURES = Limits(100, 40)
_MIN_SPREAD = Limits(0.12, 0.04)  # the share of the picture in a box around most keypoints
_MIN_HIGHLIGHT = Limits(64, 32)  # the level that the brightest pixels reach, of 255
_MIN_OBJECT_SHARE = Limits(0.3, 0.08)  # the share of the picture in a box around the strong edges

_THUMBNAIL_SIDE = 160  # pixels
_HIGHLIGHT_PERCENTILE = 99.5
_NOISE_FLOOR = 8  # Gradient energy up to this many medians is the background's grain.
_EDGE_QUANTILES = 0.01, 0.99  # of the gradient energy along each axis, between which the object lies
_MIN_BACKDROP_SHARE = 0.7  # A clean backdrop has this share of its pixels within one grey level.
_SAMPLE_SIZE = 100  # The best features stand for all.
_MAX_REPEAT_DISTANCE = 45  # Descriptors as close as this show the same motif.
_MAX_TWIN_CANDIDATES = 8
_MIN_TWIN_MATCHES = 10
_MIN_TWIN_AGREEMENT = 0.6  # the share of edges
_MIN_TWIN_OVERLAP = 0.5  # the share of each picture
_MIN_TWIN_SIMILARITY = 0.7  # of two grids of cells. Two photos of one object reach about 0.65.
_ONLY_BY_APPEARANCE: dict[bool, Fault] = {  # by whether the networks are in use
    True: ("fair", "It is found only by its appearance: add views from other sides, or one with print."),
    False: ("poor", "It has too little detail to be found without the networks: use them, or replace it."),
}


def grade(store: ReferenceStore, view: int, reference: Reference | None = None) -> Grade:
    """Grade a view. Its `reference`, if at hand, saves describing it again."""
    reference = reference or store.reference(view)
    twin: list[Fault] = []
    if view in store.textureless_views:
        from whatwhere.recognition import outline_quality  # Other catalogs never load it.

        faults = list(outline_quality.shape_faults(reference))
        twin += outline_quality.twin_by_outline(store, view, reference)
    elif obstacle_to_keypoints(reference.features):
        faults = [*_darkness(*_thumbnail(reference)), _ONLY_BY_APPEARANCE[store.is_neural]]
    else:
        sample = reference.features[:_SAMPLE_SIZE]
        thumbnail, mask = _thumbnail(reference)
        faults = [
            *_darkness(thumbnail, mask),
            *_background(thumbnail, mask),
            *_lack_of_detail(reference),
            *_bunching(reference),
            *_repetition(reference, sample),
        ]
        twin += _twin(store, store.label(view), reference, sample)
    faults += twin or _twin_by_appearance(store, view)
    faults.sort(key=lambda fault: fault[0] != "poor")
    return Grade(faults[0][0] if faults else "good", tuple(reason for _, reason in faults))


def _thumbnail(reference: Reference) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """The picture in RGB at a size that averages its noise away, and which pixels show the object."""
    stored = reference.stored
    picture = load(stored.jpeg, colour=True, max_side=_THUMBNAIL_SIDE)
    mask = None if stored.mask is None else load_mask(stored.mask, picture)
    return picture.pixels, mask if mask is not None and mask.any() else np.ones(
        picture.pixels.shape[:2], bool
    )


def _darkness(thumbnail: NDArray[np.uint8], mask: NDArray[np.bool_]) -> Iterator[Fault]:
    highlight = np.percentile(thumbnail.max(axis=2)[mask], _HIGHLIGHT_PERCENTILE)
    if level := _MIN_HIGHLIGHT.level_of(highlight):
        yield level, "It is nearly black: take the picture in more light, or with a longer exposure."


def _background(thumbnail: NDArray[np.uint8], mask: NDArray[np.bool_]) -> Iterator[Fault]:
    """A wall counts as part of the object, so the outline would go round it. A clean backdrop does not."""
    grey, inner = thumbnail.mean(axis=2), mask[1:, 1:] & mask[:-1, 1:] & mask[1:, :-1]
    if not inner.any():
        return
    energy = np.diff(grey, axis=0)[:, 1:] ** 2 + np.diff(grey, axis=1)[1:] ** 2
    energy = (energy - _NOISE_FLOOR * np.median(energy[inner])).clip(0) * inner
    ends = np.multiply(_EDGE_QUANTILES, energy.sum())
    (top, bottom), (left, right) = (np.searchsorted(energy.sum(axis).cumsum(), ends) for axis in (1, 0))
    outside = mask.copy()
    outside[top : bottom + 2, left : right + 2] = False
    share = 1 - outside.sum() / mask.sum()
    if energy.any() and (level := _MIN_OBJECT_SHARE.level_of(share)):
        ground = grey[outside]
        if np.mean(abs(ground - np.median(ground)) <= 1) < _MIN_BACKDROP_SHARE:
            yield level, "It is mostly background: crop the picture to the object, or take it from closer."


def _lack_of_detail(reference: Reference) -> Iterator[Fault]:
    """A small or blurred picture has few features too, but the cause is what the user can mend."""
    (width, height), features = reference.stored.size, reference.features
    side, scale = math.sqrt(math.prod(reference.size)), np.sort(features.scales)[len(features) // 4]
    by_count = _MIN_FEATURES.level_of(len(features))
    if level := _MIN_SIDE.level_of(side):
        reason = f"It is small ({width} x {height} pixels): use a larger picture."
    elif level := _MAX_FINE_SCALE.level_of(scale):
        reason = "It is blurred: use a sharper picture."
    elif level := by_count:
        reason = f"It has only {len(features)} features: show a side with more print or texture."
    else:
        return
    yield "poor" if by_count == "poor" else level, reason


def _bunching(reference: Reference) -> Iterator[Fault]:
    points = np.sort(reference.features.points, axis=0)
    outliers = len(points) // 20
    spread = (points[-1 - outliers] - points[outliers]).prod() / math.prod(reference.size)
    if level := _MIN_SPREAD.level_of(spread):
        yield (
            level,
            "Its detail is bunched in one small part: crop the picture to that, or show another side.",
        )


def _repetition(reference: Reference, sample: Features) -> Iterator[Fault]:
    _, _, next_nearest = two_nearest(sample.descriptors, reference.features.descriptors)
    repeated = np.mean(next_nearest < _MAX_REPEAT_DISTANCE**2)
    if repeated > 0.3 and reference.template.repeats:
        yield "poor", "Its pattern repeats, which hides its position: include a part that occurs only once."
    elif repeated > 0.5:
        yield "fair", "Most of its details repeat: include more parts that occur only once."


def _twin(store: ReferenceStore, label: str, reference: Reference, sample: Features) -> Iterator[Fault]:
    """The likeliest other object that looks much the same, over much of both pictures."""
    for candidate in shortlist(store, sample, _MAX_TWIN_CANDIDATES):
        if candidate.cluster < _MIN_TWIN_MATCHES or (other := store.label(candidate.view)) == label:
            continue
        for pose in poses_of(store, candidate, _MIN_TWIN_MATCHES // 2)[:1]:
            template = store.reference(candidate.view).template
            comparison = verify(
                template, QueryImage(reference.stored.jpeg).greys, pose.matrix, is_rough=False
            )
            shared = comparison.covers(reference.features.points).mean()
            if (
                comparison.agreement > _MIN_TWIN_AGREEMENT
                and min(shared, comparison.visible) > _MIN_TWIN_OVERLAP
            ):
                yield _near_twin(other)
                return


def _twin_by_appearance(store: ReferenceStore, view: int) -> Iterator[Fault]:
    """The other object that the networks would take for this one. The stored embeddings tell."""
    if not store.is_neural:
        return
    from whatwhere.recognition.appearance_ranking import grid_similarities, vector_similarities

    own, of_label = store.embedding(view), store.views_of(store.label(view))
    nearest = store.vectors[0][
        np.argsort(-vector_similarities(store, own.vector / VECTOR_SCALE), kind="stable")
    ]
    others = nearest[~np.isin(nearest, of_label)][:_MAX_TWIN_CANDIDATES].tolist()
    similarities = grid_similarities(store, appearance_of(own.details).grid, others)
    if similarities.max(initial=0) >= _MIN_TWIN_SIMILARITY:
        yield _near_twin(store.label(others[similarities.argmax()]))


def _near_twin(other: str) -> Fault:
    return "fair", f"It is a near twin of {other!r}: merge the two, or show where they differ."
