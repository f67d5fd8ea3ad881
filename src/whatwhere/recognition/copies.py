"""Whether one of two aligned pictures is a copy of the other: whether deleting it would lose nothing.

A copy shows nothing beyond its original but a blank frame, or the plain page of a screenshot. Where the two
overlap, their edges agree, and their pixels differ at most by an overlay on the copy. A document takes no
overlay, as any mark may matter.
"""

from enum import Flag, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline, transform_points
from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.verification.changes import Changes, detect_changes, eroded
from whatwhere.verification.overlap import GreyImage, Overlap
from whatwhere.verification.symmetric_comparison import SymmetricComparison, compare_pictures

_MIN_OVERLAP = 0.2  # of each picture. A logo would otherwise be a crop of all that bear it.
_MIN_AGREEMENT = 0.6
_MIN_WEIGHT = 0.2  # of a cell whose shift can be measured
_MAX_PARALLAX = 0.22  # pixels of the comparison. Copies reach 0.12, and handheld photos start at 0.4.
_MAX_OVERHANG = 2.5  # pixels of the coarser picture, which is the error of a pose
_MAX_CAMERA_SHAKE = 0.75  # the same for originals of one size, which may be two shots from one spot
_FRAME_MARGIN = 3  # pixels, within which resampling mixes a picture with its frame
_MAX_FRAME_CONTRAST = 32 * GREY_STEP
_PAGE_CONTRAST = 8 * GREY_STEP  # within which pixels have one tone
_MIN_PLAIN_PAGE = 0.75  # of the pixels around the photo in a screenshot. A second photo has fewer.
_MIN_PLAIN_BORDER = 0.8  # of the pixels just outside one side of that photo
_BORDER_POINTS = 64
_MIN_DOCUMENT_SCALE = 0.45  # of the other picture. The print of a smaller copy cannot be checked.
_MAX_CHANGED_CORRELATION = 0.6
_CAPTION_HEIGHT = 0.2  # of the picture, at its top and at its bottom
_MAX_STRAY_CHANGES = 0.0005  # of the blocks
_MAX_LOST_EDGES = 0.1  # of the blocks that changed colour alone. A new hue hides some edges from grey.
_MAX_WATERMARK_OUTLIERS = 0.05  # of its blocks, which may change the other way
_MAX_WATERMARK_SOLID = 0.3  # of its blocks. Bold letters reach 0.22.
_MIN_OVERLAY_CONTRAST = 1.5  # its gradient energy, over that of what it covers


class Edit(Flag):
    """What was done to a picture to make a copy. Recompression and changes of tone have no flag."""

    NONE = 0
    RESIZED = auto()
    MIRRORED = auto()
    ROTATED = auto()
    CROPPED = auto()
    FRAMED = auto()
    OVERLAID = auto()  # with a caption or a watermark
    SCREENSHOT = auto()  # set into a plain page with text or controls


class CopyCandidate(NamedTuple):
    """A stored picture, and the ``(width, height)`` of its original."""

    greys: GreyImage
    original_size: tuple[int, int]


def compare_copies(
    a: CopyCandidate, b: CopyCandidate, matrix: NDArray[np.float64]
) -> tuple[Edit | None, Edit | None]:
    """How a was made from b, and b from a, if the affine `matrix` lays a on b. None where it is no copy.

    Only cropping, frames and overlays are reported. The caller knows the rest from the matrix.
    """
    comparison = compare_pictures(a.greys, b.greys, matrix)
    if comparison is None or not _is_same_view(comparison):
        return None, None
    overlap = comparison.overlap
    tolerance = _MAX_CAMERA_SHAKE if a.original_size == b.original_size else _MAX_OVERHANG
    beyond = (
        _overhang(a.greys, b.greys, matrix, tolerance),
        _overhang(b.greys, a.greys, np.linalg.inv(matrix), tolerance),
    )
    if beyond == (Edit.CROPPED, Edit.CROPPED) or (overlays := _overlays(overlap)) is None:
        return None, None

    def edit(own: int) -> Edit | None:
        other = 1 - own
        if beyond[own] is Edit.CROPPED or overlays[other]:
            return None
        return beyond[own] | (beyond[other] & Edit.CROPPED) | overlays[own]

    return edit(0), edit(1)


def _is_same_view(comparison: SymmetricComparison) -> bool:
    """Whether much of both pictures agrees, without the parallax that a second photo has."""
    forward, backward = comparison.forward, comparison.backward
    if min(comparison.overlap.shares) < _MIN_OVERLAP:
        return False
    if max(forward.agreement, backward.agreement) < _MIN_AGREEMENT:
        return False
    shifts = (forward.shifts - backward.shifts)[
        np.minimum(forward.weights, backward.weights) > _MIN_WEIGHT
    ] / 2
    return len(shifts) > 0 and float(np.median(np.hypot(*shifts.T))) < _MAX_PARALLAX


def _overhang(own: GreyImage, other: GreyImage, to_other: NDArray, tolerance: float) -> Edit:
    """What a picture shows beyond the other: nothing, a blank frame, a page, or more of the scene."""
    corners, pixel = outline(to_other, own.size), max(np.linalg.det(to_other) ** 0.5, 1)
    if np.maximum(-0.5 - corners, corners + 0.5 - other.size).max() < tolerance * pixel:
        return Edit.NONE
    plane, inside = own.view(np.eye(3), own.size)
    # Stretching the other picture's box by the margin keeps the frame's inner rim out.
    margin = _FRAME_MARGIN * pixel / np.array(other.size)
    shrink = np.diag([*1 / (1 + 2 * margin), 1])
    shrink[:2, 2] = _FRAME_MARGIN * pixel * shrink.diagonal()[:2]
    rest = plane[eroded(inside, 1) & ~other.view(shrink @ to_other, own.size)[1]]
    if not rest.size:
        return Edit.CROPPED
    if np.ptp(rest) < _MAX_FRAME_CONTRAST:
        return Edit.FRAMED
    is_plain = abs(rest - np.median(rest)) < _PAGE_CONTRAST
    is_page = is_plain.mean() > _MIN_PLAIN_PAGE and _is_set_off(
        plane, to_other, other.size, _FRAME_MARGIN * pixel
    )
    return Edit.SCREENSHOT if is_page else Edit.CROPPED


def _is_set_off(plane: NDArray, to_inset: NDArray, size: tuple[int, int], margin: float) -> bool:
    """Whether one tone borders each side of an inset within `plane`, with a step on two sides or more.

    Across the edge of a crop, the picture goes on.
    """
    to_plane, along, sides = np.linalg.inv(to_inset), np.linspace(0.05, 0.95, _BORDER_POINTS)[:, None], 0
    corners = outline(np.eye(3), size)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        outward = np.sign(np.rint(start + end - 2 * corners.mean(axis=0))) * margin
        points = start + along * (end - start)
        outer, inner = (
            np.rint(transform_points(to_plane, points + step)).astype(int) for step in (outward, -outward)
        )
        is_within = ((np.minimum(outer, inner) >= 0) & (np.maximum(outer, inner) < plane.shape[::-1])).all(
            axis=1
        )
        if is_within.mean() < 0.5:
            continue
        outside, inside = (plane[each[is_within, 1], each[is_within, 0]] for each in (outer, inner))
        tone = np.median(outside)
        if np.mean(abs(outside - tone) < _PAGE_CONTRAST) < _MIN_PLAIN_BORDER:
            return False
        sides += bool(np.mean(abs(inside - tone) > _PAGE_CONTRAST) > 0.5)
    return sides >= 2


def _overlays(overlap: Overlap) -> tuple[Edit, Edit] | None:
    """Which picture has an overlay, if either. None if they differ in another way."""
    changes = detect_changes(overlap)
    if changes.is_document:
        scale = np.linalg.det(overlap.matrix) ** 0.5
        is_same = not len(changes.centres) and min(scale, 1 / scale) > _MIN_DOCUMENT_SCALE
        return (Edit.NONE, Edit.NONE) if is_same else None
    is_changed = changes.correlations < _MAX_CHANGED_CORRELATION
    if is_changed.sum() <= _MAX_STRAY_CHANGES * changes.blocks + _MAX_LOST_EDGES * (~is_changed).sum():
        return Edit.NONE, Edit.NONE

    in_a, in_b = changes.energies[is_changed].sum(axis=0)
    if in_a > _MIN_OVERLAY_CONTRAST * in_b:
        heights, result = changes.centres[:, 1] / overlap.a.size[1], (Edit.OVERLAID, Edit.NONE)
    elif in_b > _MIN_OVERLAY_CONTRAST * in_a:
        heights = transform_points(overlap.matrix, changes.centres)[:, 1] / overlap.b.size[1]
        result = Edit.NONE, Edit.OVERLAID
    elif _is_watermark(changes, is_changed):
        # Over texture, a watermark adds no contrast. Most are white.
        is_on_b = changes.lighter[is_changed].sum() > changes.darker[is_changed].sum()
        return (Edit.NONE, Edit.OVERLAID) if is_on_b else (Edit.OVERLAID, Edit.NONE)
    else:
        return None
    return (
        result if _is_watermark(changes, is_changed & (abs(heights - 0.5) < 0.5 - _CAPTION_HEIGHT)) else None
    )


def _is_watermark(changes: Changes, among: NDArray[np.bool_]) -> bool:
    """Whether some changes are strokes that only lighten or only darken. Other print does both."""
    outliers = min(changes.lighter[among].sum(), changes.darker[among].sum())
    if changes.solid[among].sum() > _MAX_WATERMARK_SOLID * among.sum():  # A thing has moved.
        return False
    return bool(outliers <= _MAX_WATERMARK_OUTLIERS * among.sum() + _MAX_STRAY_CHANGES * changes.blocks)
