"""Checking annotations against the sizes of their pictures. The boxes of a whole set are clipped at once."""

from itertools import chain, compress, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np

from whatwhere.datasets.annotations import ImageAnnotation
from whatwhere.datasets.box_sets import BoxedPicture


def boxed_pictures(opened: list[tuple[Path, tuple[int, int], ImageAnnotation]]) -> list[BoxedPicture]:
    """Each picture, of a path and a size, with its boxes clipped to it. Those without area are skipped."""
    counts = np.array([len(entry.boxes) for *_, entry in opened], int)
    boxes = [box for *_, entry in opened for box in entry.boxes]
    labels, corners, difficult, crowds = (map(itemgetter(column), boxes) for column in range(4))
    stated = np.fromiter(chain.from_iterable(corners), float, 4 * len(boxes)).reshape(-1, 2, 2)
    sizes = np.reshape([size for _, size, _ in opened], (-1, 1, 2))
    in_fractions = np.reshape([entry.in_fractions for *_, entry in opened], (-1, 1, 1))
    with np.errstate(over="ignore"):
        stated *= np.where(in_fractions, sizes, 1).repeat(counts, axis=0)
    edges = stated.clip(0, sizes.repeat(counts, axis=0)).reshape(-1, 4)

    is_kept = (edges[:, 2] > edges[:, 0]) & (edges[:, 3] > edges[:, 1])
    edges, names = edges[is_kept] - 0.5, tuple(compress(labels, is_kept.tolist()))
    is_crowd = np.fromiter(crowds, bool, len(boxes))[is_kept]
    is_ignored = np.fromiter(difficult, bool, len(boxes))[is_kept] | is_crowd
    ends = np.append(0, is_kept.cumsum())[np.append(0, counts.cumsum())].tolist()
    pictures = []
    for (path, size, entry), (start, stop) in zip(opened, pairwise(ends), strict=True):
        _warn_of_flaws(path, size, entry, len(entry.boxes) - (stop - start))
        own = slice(start, stop)
        pictures.append(
            BoxedPicture(path, size, edges[own], names[own], is_ignored[own], is_crowd[own], entry.id)
        )
    return pictures


def _warn_of_flaws(path: Path, size: tuple[int, int], entry: ImageAnnotation, skipped: int) -> None:
    if all(entry.stated_size) and entry.stated_size != size:
        stated = "{:g} x {:g}".format(*entry.stated_size)
        entry.warn(f"{path.name} is {size[0]} x {size[1]}, not {stated}: check that its boxes fit")
    if skipped:
        entry.warn(f"skipped boxes that are empty, inside out or outside {path.name}: {skipped}")
    if entry.skipped_shapes:
        entry.warn(
            f"skipped points, lines or other shapes without a box in {path.name}: {entry.skipped_shapes}"
        )
