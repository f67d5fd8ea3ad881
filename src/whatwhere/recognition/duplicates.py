"""Near-duplicate detection: grouping the copies of a picture around the best one to keep.

Each view, and its mirror image, queries the index. Pairs that an affine map aligns go to `compare_copies`.
Being a copy is not transitive, as two crops of one picture may share nothing. So the groups are stars: each
member is verified against its group's keeper.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit, transform_points
from whatwhere.image import Picture, load
from whatwhere.keypoints.describe.sift import mirrored_sift, sift
from whatwhere.keypoints.view_synthesis import mirror
from whatwhere.recognition.copies import CopyCandidate, Edit, compare_copies
from whatwhere.recognition.reference import StoredPicture
from whatwhere.recognition.shortlist import CandidateView, poses_of, shortlist
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Progress
from whatwhere.simd import stream_in_parallel
from whatwhere.verification.overlap import GreyImage

_QUERY_FEATURES = 500
_MIN_MATCHES = 8
_MAX_RESIDUAL = 1.5  # pixels, of the median match
_MAX_CACHED_PICTURES = 256  # about 100 MB
_MIN_ROTATION = 0.2  # degrees
_MIN_RESIZING = 0.01
_LOSSES = Edit.CROPPED | Edit.FRAMED | Edit.OVERLAID | Edit.SCREENSHOT


class DuplicateGroup(NamedTuple):
    """The label of the best copy to keep, and each other label with the kind of copy that it is."""

    keeper: str
    copies: dict[str, Edit]
    views: dict[str, int]  # the id of each label's view that was compared

    @property
    def labels(self) -> list[str]:
        return sorted([self.keeper, *self.copies])


class _Pair(NamedTuple):
    a: int
    b: int
    matrix: NDArray[np.float64]  # from a's stored picture to b's. It may mirror.


def duplicates(store: ReferenceStore, progress: Progress | None) -> list[list[str]]:
    """The labels of each group, sorted."""
    return sorted(group.labels for group in find_groups(store, progress))


def find_groups(store: ReferenceStore, progress: Progress | None = None) -> list[DuplicateGroup]:
    """The groups, best keeper first. A label is in at most one."""
    return _CopyGraph(store, progress).groups()


class _CopyGraph:
    """The pairs of views of which one is a copy of the other."""

    def __init__(self, store: ReferenceStore, progress: Progress | None) -> None:
        self._store = store
        self._decoded = lru_cache(_MAX_CACHED_PICTURES)(lambda view: _decode(store, view))
        self._pixels: dict[int, int] = {}  # of each view's original
        self._poses: dict[int, dict[int, NDArray]] = defaultdict(dict)
        self._edits: dict[tuple[int, int], Edit | None] = {}  # by original and copy
        for (a, b, matrix), edits in stream_in_parallel(self._compare, self._pairs(progress)):
            self._edits[b, a], self._edits[a, b] = edits
            if edits != (None, None):
                self._poses[a][b], self._poses[b][a] = matrix, np.linalg.inv(matrix)

    def groups(self) -> list[DuplicateGroup]:
        """A picture that is whole and bare is kept before one that is not, and then the larger."""
        derived = {copy for (_, copy), edit in self._edits.items() if edit is not None and edit & _LOSSES}
        copy_counts = Counter(original for (original, _), edit in self._edits.items() if edit is not None)
        groups, grouped = [], set[str]()
        for keeper in sorted(
            self._poses, key=lambda view: (view in derived, -self._pixels[view], -copy_counts[view], view)
        ):
            if (label := self._store.label(keeper)) in grouped:
                continue
            if found := list(self._copies_of(keeper, grouped | {label})):
                copies = {self._store.label(view): edit for view, edit in found}
                views = {self._store.label(view): view for view, _ in found} | {label: keeper}
                groups.append(DuplicateGroup(label, copies, views))
                grouped.update(copies, [label])
        return groups

    def _copies_of(self, keeper: int, excluded: set[str]) -> Iterator[tuple[int, Edit]]:
        """A shortlist holds only part of a large group, so the copies of copies are tested too."""
        pending, seen = list(self._poses[keeper].items()), {keeper, *self._poses[keeper]}
        for view, matrix in pending:
            if self._store.label(view) in excluded:
                continue
            if (keeper, view) not in self._edits:
                _, (_, self._edits[keeper, view]) = self._compare(_Pair(keeper, view, matrix))
            if (edit := self._edits[keeper, view]) is not None:
                yield view, edit
                pending += [
                    (far, step @ matrix) for far, step in self._poses[view].items() if far not in seen
                ]
                seen.update(self._poses[view])

    def _pairs(self, progress: Progress | None) -> Iterator[_Pair]:
        """Each pair of views that may be copies, once."""
        firsts, seen = dict[bytes, int](), set[frozenset[int]]()
        for done, (view, stored, pairs) in enumerate(
            stream_in_parallel(self._query, self._store.each_view()), 1
        ):
            self._pixels[view] = math.prod(stored.size)
            # Identical pictures need no keypoints, of which a plain one has too few.
            if (first := firsts.setdefault(hashlib.sha256(stored.jpeg).digest(), view)) != view:
                pairs = [_Pair(first, view, np.eye(3))]
            for pair in pairs:
                if (views := frozenset(pair[:2])) not in seen:
                    seen.add(views)
                    yield pair
            if progress is not None:
                progress(done, len(self._store))

    def _query(self, view: int) -> tuple[int, StoredPicture, list[_Pair]]:
        store, (stored, picture), pairs = self._store, self._decoded(view), []
        features, width = sift(picture, _QUERY_FEATURES, mask=stored.mask), picture.size[0]
        for query, flip in (features, np.eye(3)), (mirrored_sift(features, width), mirror(width)):
            for candidate in shortlist(store, query):
                if candidate.cluster < _MIN_MATCHES or store.label(candidate.view) == store.label(view):
                    continue
                if (matrix := _affine_pose(store, candidate)) is not None:
                    pairs.append((candidate.cluster, _Pair(candidate.view, view, flip @ matrix)))
        # A symmetric picture matches both ways round, and the better way is tried.
        return view, stored, [pair for _, pair in sorted(pairs, key=lambda each: -each[0])]

    def _compare(self, pair: _Pair) -> tuple[_Pair, tuple[Edit | None, Edit | None]]:
        """The pair, with how a was made from b and b from a."""
        (stored_a, a), (stored_b, b), matrix = self._decoded(pair.a), self._decoded(pair.b), pair.matrix
        if stored_a.jpeg == stored_b.jpeg:
            edit = Edit.NONE if stored_a.size == stored_b.size else Edit.RESIZED
            return pair._replace(matrix=np.eye(3)), (edit, edit)
        edit = Edit.NONE
        if np.linalg.det(matrix) < 0:
            b, matrix, edit = replace(b, pixels=b.pixels[:, ::-1]), mirror(b.size[0]) @ matrix, Edit.MIRRORED
        edit |= _geometric_edit(matrix, stored_b.size[0] / b.size[0] * a.size[0] / stored_a.size[0])
        of_a, of_b = compare_copies(
            CopyCandidate(GreyImage(a), stored_a.size), CopyCandidate(GreyImage(b), stored_b.size), matrix
        )
        return pair, (None if of_a is None else of_a | edit, None if of_b is None else of_b | edit)


def _decode(store: ReferenceStore, view: int) -> tuple[StoredPicture, Picture]:
    stored = store.picture(view)
    return stored, load(stored.jpeg)


def _affine_pose(store: ReferenceStore, candidate: CandidateView) -> NDArray[np.float64] | None:
    """The affine map of a candidate's best pose. None without a pose, or with perspective."""
    if not (poses := poses_of(store, candidate, _MIN_MATCHES)):
        return None
    source, target = (each.points[poses[0].inliers] for each in (candidate.in_reference, candidate.in_query))
    if (matrix := fit("affine", source, target)) is None or (area := np.linalg.det(matrix)) <= 0:
        return None
    residuals = np.hypot(*(transform_points(matrix, source) - target).T)
    if (median := np.median(residuals)) > _MAX_RESIDUAL * max(math.sqrt(area), 1):
        return None
    # Keypoints that an overlay has moved would bias the map.
    is_close = residuals <= 2 * median
    better = fit("affine", source[is_close], target[is_close])
    return matrix if better is None else better


def _geometric_edit(matrix: NDArray[np.float64], to_originals: float) -> Edit:
    """Whether a map between stored pictures rotates or resizes. `to_originals` corrects its scale."""
    is_rotated = abs(math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))) > _MIN_ROTATION
    is_resized = abs(np.hypot(*matrix[:2, :2]) * to_originals - 1).max() > _MIN_RESIZING
    return (Edit.ROTATED if is_rotated else Edit.NONE) | (Edit.RESIZED if is_resized else Edit.NONE)
