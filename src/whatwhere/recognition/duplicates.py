"""Finding copies of one picture: resized, cropped, recompressed, mirrored, recoloured or captioned.

Each view, and its mirror image, asks the index for its like. Two views are copies if scaling and shifting
alone lay a large part of each onto the other, and their edges then agree in fine detail. A second photo
of a scene fails by its perspective, and a product's other flavour by the parts that differ.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline, transform_points
from whatwhere.image import load
from whatwhere.keypoints.describe.sift import mirrored_sift, sift
from whatwhere.keypoints.view_synthesis import QueryImage, mirror
from whatwhere.recognition.shortlist import poses_of, shortlist
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Progress
from whatwhere.simd import stream_in_parallel
from whatwhere.verification.edge_cells import MARGIN, Cells, compare_cells, edge_field

_ASKING_FEATURES = 600
_LEAST_MATCHES = 8
_LARGEST_MISS = 1.5  # pixels, of the median match
_LEAST_OVERLAP = 0.2  # of each picture. A logo would otherwise be a crop of all that bear it.
_LEAST_NUDGE = 0.75  # pixels
_COMPARED_SIDE, _CELL_SIDE = 200, 10
_CAPTION_HEIGHT = 0.15
_ALIKE, _LEAST_AGREEMENT = 0.85, 0.89


def duplicates(store: ReferenceStore, progress: Progress | None) -> list[list[str]]:
    # Only labels that have copies are here, each with its group's one list.
    groups: dict[str, list[str]] = {}
    for done, pairs in enumerate(stream_in_parallel(partial(_copies, store), store.each_view()), 1):
        for pair in pairs:
            smaller, larger = sorted((groups.setdefault(label, [label]) for label in pair), key=len)
            if smaller is not larger:
                larger += smaller
                groups.update(dict.fromkeys(smaller, larger))
        if progress is not None:
            progress(done, len(store))
    return sorted(sorted(group) for label, group in groups.items() if label == group[0])


def _copies(store: ReferenceStore, view: int) -> list[tuple[str, str]]:
    """The label of a view, paired with that of each of its copies."""
    label, stored, copies = store.label(view), store.picture(view), set[str]()
    picture = load(stored.jpeg)
    features, width = sift(picture, _ASKING_FEATURES, mask=stored.mask), picture.size[0]
    for seen, flip in (features, np.eye(3)), (mirrored_sift(features, width), mirror(width)):
        for candidate in shortlist(store, seen):
            if candidate.cluster < _LEAST_MATCHES or (other := store.label(candidate.view)) in {
                label,
                *copies,
            }:
                continue
            for pose in poses_of(store, candidate, _LEAST_MATCHES)[:1]:
                matrix = _scaling(
                    candidate.in_reference.points[pose.inliers], candidate.in_query.points[pose.inliers]
                )
                if matrix is not None and _is_copy(
                    store.picture(candidate.view).jpeg, stored.jpeg, matrix, flip
                ):
                    copies.add(other)
    return [(label, other) for other in copies]


def _scaling(source: NDArray, target: NDArray) -> NDArray[np.float64] | None:
    """The scaling and shift along each axis that take points to their matches. None if none does."""
    offsets = source - source.mean(axis=0)
    scales = (offsets * target).sum(axis=0) / (np.square(offsets).sum(axis=0) + 1e-6)
    matrix = np.diag([*scales, 1])
    matrix[:2, 2] = target.mean(axis=0) - scales * source.mean(axis=0)
    miss = np.median(np.hypot(*(transform_points(matrix, source) - target).T))
    return matrix if scales.min() > 0 and miss < _LARGEST_MISS * max(scales.max(), 1) else None


def _is_copy(jpeg_a: bytes, jpeg_b: bytes, a_to_b: NDArray[np.float64], flip: NDArray[np.float64]) -> bool:
    """`a_to_b` leads to the second picture as `flip` shows it."""
    a, b = QueryImage(jpeg_a), QueryImage(jpeg_b)
    scales, (first, _, last, _) = a_to_b.diagonal()[:2], outline(a_to_b, a.size)
    start = np.maximum(first, 0)
    overlap = (np.minimum(last, np.subtract(b.size, 1)) - start).clip(0)  # in the pixels of b
    if overlap.prod() < _LEAST_OVERLAP * max(math.prod(b.size), (last - first).prod()):
        return False
    if a.size == b.size and _is_nudged(np.array([-0.5 - first, last + 0.5 - b.size]), max(b.size)):
        return False

    # Somewhat coarser than the coarser picture, whose finest detail is that of its compression.
    step = max(math.sqrt(overlap.prod()) / _COMPARED_SIDE, 1.4 * max(*scales, 1))
    cells = np.rint((overlap / step - 2 * MARGIN) / _CELL_SIDE).clip(2)
    width, height = (cells * _CELL_SIDE + 2 * MARGIN).astype(int).tolist()
    to_b = np.diag([*overlap / (width, height), 1])
    to_b[:2, 2] = start + to_b.diagonal()[:2] / 2
    in_a, _ = a.greys.view(np.linalg.solve(a_to_b, to_b), (width, height))
    in_b, _ = b.greys.view(flip @ to_b, (width, height))
    everywhere = np.ones((height, width), bool)
    return _agree(compare_cells(edge_field(in_a), edge_field(in_b), everywhere, _CELL_SIDE))


def _is_nudged(overhangs: NDArray[np.float64], side: int) -> bool:
    """Whether each of two frames juts a little beyond the other, as two shots from one spot do."""
    return min(overhangs.max(), -overhangs.min()) > _LEAST_NUDGE and abs(overhangs).max() < side / 10


def _agree(cells: Cells) -> bool:
    """Whether nearly all the detail of either picture is in both, but for one band that may be a caption."""
    weights = np.maximum(cells.detail, cells.photo_detail)
    totals, misses = weights.sum(axis=1), (weights * (cells.similarity < _ALIKE)).sum(axis=1)
    band = np.ones(math.ceil(_CAPTION_HEIGHT * len(weights)))
    totals_beside, misses_beside = (rows.sum() - np.convolve(rows, band) for rows in (totals, misses))
    is_enough = totals_beside > 0.5 * totals.sum()
    return bool((is_enough & (misses_beside <= (1 - _LEAST_AGREEMENT) * totals_beside)).any())
