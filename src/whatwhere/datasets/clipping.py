"""Checking annotations against the sizes of their pictures. The boxes of a whole set are clipped at once."""

from itertools import chain, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.annotations import ImageAnnotation
from whatwhere.datasets.box_sets import BoxedPicture

_MIN_SHARE_BEYOND = 0.05  # Fewer boxes beyond their pictures may be a labeller's slips.


def boxed_pictures(opened: list[tuple[Path, tuple[int, int], ImageAnnotation]]) -> list[BoxedPicture]:
    """Each picture, of a path and a size, with its boxes clipped to it. Those without area are skipped."""
    if not opened:
        return []
    _, pairs, entries = zip(*opened, strict=True)
    labels, parts = zip(*(entry.tabulated() for entry in entries), strict=True)
    counts, values = np.array(list(map(len, labels))), np.concatenate(parts)
    stated, sizes = values[:, :4].reshape(-1, 2, 2), np.reshape(pairs, (-1, 1, 2))
    in_fractions = np.reshape([entry.in_fractions for entry in entries], (-1, 1, 1))
    with np.errstate(over="ignore"):
        stated *= np.where(in_fractions, sizes, 1).repeat(counts, axis=0)
    stated_sizes = np.reshape([entry.stated_size for entry in entries], (-1, 1, 2))
    is_scaled = _follow_reductions(stated, counts, sizes, np.where(in_fractions, 0, stated_sizes))
    edges = stated.clip(0, sizes.repeat(counts, axis=0)).reshape(-1, 4)

    is_kept = (edges[:, 2] > edges[:, 0]) & (edges[:, 3] > edges[:, 1])
    edges, names = edges[is_kept] - 0.5, tuple(compress(chain.from_iterable(labels), is_kept.tolist()))
    is_crowd = values[is_kept, 5] > 0
    is_ignored = (values[is_kept, 4] > 0) | is_crowd
    ends = np.append(0, is_kept.cumsum())[np.append(0, counts.cumsum())].tolist()
    pictures = []
    for at, (path, size, entry) in enumerate(opened):
        own = slice(ends[at], ends[at + 1])
        _warn_of_flaws(path, size, entry, len(labels[at]) - (own.stop - own.start), is_scaled[at])
        pictures.append(
            BoxedPicture(path, size, edges[own], names[own], is_ignored[own], is_crowd[own], entry.id)
        )
    return pictures


def _follow_reductions(
    corners: NDArray, counts: NDArray, sizes: NDArray, stated_sizes: NDArray
) -> list[bool]:
    """Scale the boxes, in place, of pictures that were reduced after labelling, and say which those are.

    The stated size alone may be the stale part. The boxes are stale too if many lie beyond their pictures.
    """
    is_reduced = (stated_sizes > sizes).all(axis=(1, 2))
    own = is_reduced.repeat(counts)
    actual, former = (each[is_reduced].repeat(counts[is_reduced], axis=0) for each in (sizes, stated_sizes))
    centres = (corners[own] / 2).sum(axis=1, keepdims=True)
    is_beyond = (centres > actual).any(axis=(1, 2)) & (centres < former).all(axis=(1, 2))
    if is_beyond.sum() <= _MIN_SHARE_BEYOND * len(is_beyond):
        return [False] * len(sizes)
    corners[own] *= actual / former
    return np.ravel(is_reduced).tolist()


def _warn_of_flaws(
    path: Path, size: tuple[int, int], entry: ImageAnnotation, skipped: int, is_scaled: bool
) -> None:
    if all(entry.stated_size) and entry.stated_size != size:
        stated = "{:g} x {:g}".format(*entry.stated_size)
        outcome = "its boxes are scaled to it" if is_scaled else "check that its boxes fit"
        entry.warn(f"{path.name} is {size[0]} x {size[1]}, not {stated}: {outcome}")
    if skipped:
        entry.warn(f"skipped boxes that are empty, inside out or outside {path.name}: {skipped}")
    if entry.skipped_shapes:
        entry.warn(
            f"skipped points, lines or other shapes without a box in {path.name}: {entry.skipped_shapes}"
        )
