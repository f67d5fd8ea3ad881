"""Placing the photos: by keypoints, and in other ways only where that fails or is in doubt.

| Sign | Then |
|---|---|
| Photos lie on one another, and something is fixed to the frame | That is masked |
| Photos of one size are left out, and those that are placed are shifted only | Correlation seeks their shifts
| | All are shifted only | Correlation tells whether it is by whole pixels, so that they need no resampling |
"""

import os
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ImageError
from whatwhere.geometry import transform_points
from whatwhere.image import name_of
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.initialisation import CameraEstimate
from whatwhere.stitching.cameras.shared_points import shared_points
from whatwhere.stitching.explanation import PairVerdicts
from whatwhere.stitching.fixed import Fixed, find_fixed
from whatwhere.stitching.graph.components import PlacedPhotos, largest_component, reasons_for
from whatwhere.stitching.graph.pair_selection import MatchGraph
from whatwhere.stitching.graph.pair_verification import ImagePair
from whatwhere.stitching.graph.spanning_tree import connected_components
from whatwhere.stitching.inputs import InputImage, without_fixed
from whatwhere.verification.symmetric_comparison import MANY_MATCHES

_SHIFT_ERROR, _MIN_SHIFT_ERROR = (
    0.0015,
    0.7,
)  # half diagonals and pixels, by which a pair's matches may differ from one shift
_STACKED = 0.005  # half diagonals, by which the matches of photos that lie on one another move
_THUMBNAIL_SAMPLES = 4
_EXACT_CORRELATION = 0.98
_MAX_NAMED = 4  # photos in an error message


class Placement(NamedTuple):
    """The placed photos, and what is `fixed` in those of `fixed_size`."""

    placed: PlacedPhotos
    fixed: Fixed | None
    fixed_size: tuple[int, int]
    are_whole: bool = False  # whether they are shifted by whole pixels
    agree: bool = False  # whether they are known to need no gains

    def fixed_in(self, photo: InputImage) -> Fixed | None:
        return self.fixed if photo.size == self.fixed_size else None


def place(photos: list[InputImage], model: str, verdicts: PairVerdicts) -> Placement:
    """Place the largest connected set of distinct `photos`. Their order counts only as that of a grid."""
    by_digest = sorted(photos, key=lambda photo: photo.digest)
    size = Counter(photo.size for photo in by_digest).most_common(1)[0][0]
    graph = MatchGraph(by_digest, verdicts)
    greens = [photo.thumbnail.pixels[..., 1] for photo in by_digest if photo.size == size]
    fixed = find_fixed(greens, _THUMBNAIL_SAMPLES)
    if fixed is not None and (any(map(_is_stacked, graph.pairs)) or _largest(graph) < len(greens)):
        graph = _past_fixed(graph, fixed, size, verdicts)
    if model != "rotation" and (placement := _by_shifts(photos, graph, size, fixed is not None, verdicts)):
        return placement
    if (
        fixed is not None and fixed.bars.any()
    ):  # On a screen, a few matches that correlation refused are chance.
        graph.pairs = [pair for pair in graph.pairs if len(pair.points) >= MANY_MATCHES]
        verdicts.forget_joins()
        graph.report()
    if not graph.pairs and len(photos) > 1:
        error = ImageError(_no_overlap(photos))
        for line in verdicts.lines([]):
            error.add_note(line)
        raise error
    return Placement(largest_component(graph, model), fixed, size)


def _largest(graph: MatchGraph) -> int:
    return max(Counter(connected_components(len(graph.photos), graph.pairs)).values())


def _is_stacked(pair: ImagePair) -> bool:
    return bool(np.median(np.hypot(*(pair.points[:, :2] - pair.points[:, 2:]).T)) < _STACKED)


def _past_fixed(graph: MatchGraph, fixed: Fixed, size: tuple[int, int], verdicts: PairVerdicts) -> MatchGraph:
    """The graph with what is fixed masked. That could also be the scene of a camera that did not move."""
    photos = [without_fixed(photo, fixed.mask) if photo.size == size else photo for photo in graph.photos]
    verdicts.forget_joins()
    masked = MatchGraph(photos, verdicts)
    has_moved = not all(map(_is_stacked, masked.pairs))
    is_better = any(map(_is_stacked, graph.pairs)) or _largest(masked) > _largest(graph)
    if is_better and (has_moved or fixed.bars.any()):
        verdicts.remarks.append(
            f"{fixed.mask.mean():.0%} of the frame is fixed while the scene moves, and was not matched"
        )
        return masked
    verdicts.forget_joins()
    graph.report()
    return graph


def _shift_of(graph: MatchGraph, pair: ImagePair) -> NDArray[np.float64] | None:
    """Where the second photo's top-left pixel lies in the first, if it is shifted only."""
    first, second = graph.photos[pair.a], graph.photos[pair.b]
    shifts = transform_points(np.linalg.inv(first.to_centred), pair.points[:, :2])
    shifts -= transform_points(np.linalg.inv(second.to_centred), pair.points[:, 2:])
    shift = np.median(shifts, axis=0)
    return (
        shift
        if np.median(np.hypot(*(shifts - shift).T)) < max(_SHIFT_ERROR * first.radius, _MIN_SHIFT_ERROR)
        else None
    )


def _by_shifts(
    photos: list[InputImage],
    graph: MatchGraph,
    size: tuple[int, int],
    has_fixed: bool,
    verdicts: PairVerdicts,
) -> Placement | None:
    """None unless this places more photos than `graph` does, or as many better."""
    shifts = {}
    for pair in graph.pairs:
        if (shift := _shift_of(graph, pair)) is not None and not _is_stacked(pair):
            shifts[graph.photos[pair.a].digest, graph.photos[pair.b].digest] = shift
        elif len(pair.points) >= MANY_MATCHES and shift is None:
            return None
    paired = {digest for pair in shifts for digest in pair}
    tiles = _in_order([photo for photo in photos if photo.size == size or photo.digest in paired])
    if len(tiles) < 2:
        return None
    from whatwhere.stitching.shifts.frames import Frames
    from whatwhere.stitching.shifts.mosaic import WHOLE_PIXEL, ShiftMosaic

    frames = Frames(tiles, seek_fixed=has_fixed or _largest(graph) < len(tiles))
    numbers = {photo.digest: number for number, photo in enumerate(tiles)}
    verdicts.forget_joins()
    mosaic = ShiftMosaic(frames, verdicts)
    known = ((numbers[a], numbers[b], shift) for (a, b), shift in shifts.items())
    is_overruled = mosaic.follow(
        {(min(a, b), max(a, b)): shift if a < b else -shift for a, b, shift in known}
    )
    if not mosaic.is_whole:
        mosaic.search()
    sizes = Counter(mosaic.groups.tolist())
    members = np.flatnonzero(mosaic.groups == sizes.most_common(1)[0][0]).tolist()
    measured = [link for link in mosaic.links if link.a in members and link.fits]
    are_exact = all(
        link.correlation > _EXACT_CORRELATION
        and abs(link.fraction).max() <= WHOLE_PIXEL * frames[0].fine.step ** 2
        for link in measured
    )
    has_bars = frames.fixed is not None and frames.fixed.bars.any()
    is_stacked = any(map(_is_stacked, graph.pairs)) and any(abs(link.shift).max() > 2 for link in measured)
    is_weak = all(len(pair.points) < MANY_MATCHES for pair in graph.pairs)
    is_better = are_exact or has_bars or is_stacked or is_weak or is_overruled
    if len(members) < max(_largest(graph) + (not is_better), 2):
        verdicts.forget_joins()
        graph.report()
        return None
    used, places = [tiles[number] for number in members], mosaic.places(members)
    to_scene = np.array([np.linalg.inv(photo.to_centred) for photo in used])
    to_scene[:, :2, 2] += places - places.min(axis=0)
    cameras = Cameras(to_scene, np.zeros(len(used)))
    set_sizes = {
        photo.digest: sizes[group] for photo, group in zip(tiles, mosaic.groups.tolist(), strict=True)
    }
    reasons = reasons_for(photos, [set_sizes.get(photo.digest, 1) for photo in photos])
    placed = PlacedPhotos(used, CameraEstimate("flat", cameras, [], 0), shared_points(used, cameras), reasons)
    agree = all(frames.are_exposed_alike(*link[:3]) for link in mosaic.links if link.a in members)
    return Placement(placed, frames.fixed, size, are_whole=True, agree=agree)


def _in_order(photos: list[InputImage]) -> list[InputImage]:
    """As given, but files that came in alphabetical order go by their numbers, so that 10 follows 9."""
    names = [name_of(photo.image) for photo in photos]
    if names != sorted(names) or not all(isinstance(photo.image, str | os.PathLike) for photo in photos):
        return photos
    return sorted(
        photos, key=lambda photo: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name_of(photo.image))
    )


def _no_overlap(photos: list[InputImage]) -> str:
    names = sorted(name_of(photo.image) for photo in photos)
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return (
        f"{', '.join(names[:_MAX_NAMED])}{more}: no two of these photos overlap, "
        "or what they share is too plain or too repetitive to place them by"
    )
