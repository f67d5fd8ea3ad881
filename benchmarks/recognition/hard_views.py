"""Covers pasted into real scenes, very small or steeply slanted: ours beside the OpenCV pipeline."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from calibration.scenes import camera_view, paste
from harness.rows import Row, Setup, Share
from numpy.typing import NDArray
from PIL import Image

import whatwhere as ww
from recognition.object_sets import PEER, object_set

Instance = tuple[str, tuple[int, int], NDArray]  # a label, its picture's size, and that one's true corners


class _Case(NamedTuple):
    name: str
    scenes: int
    tiles: int  # a side: the background is a grid of street photos
    covers: int  # a side: one in each cell of a grid
    side: int  # the square root of a cover's area, before it is slanted
    slant: int  # degrees


_TILE = 1000, 750
_CASES = (
    _Case("60 px covers in 12 megapixels", scenes=4, tiles=4, covers=3, side=60, slant=0),
    *(
        _Case(f"Covers slanted by {slant}°", 16, tiles=1, covers=1, side=400, slant=slant)
        for slant in (60, 70, 75)
    ),
)


def rows(setup: Setup) -> Iterator[Row]:
    dvds, streets = object_set(setup, "dvds"), setup.pictures("landmarks/queries")
    for case in _CASES:
        random = np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as folder:
            photos = [Path(folder, f"{number}.jpg") for number in range(1 if setup.quick else case.scenes)]
            truths = [_compose(random, case, list(dvds.objects.values()), streets, photo) for photo in photos]
            ours, peer = both = dvds.race(photos)
        total = sum(map(len, truths))
        found = [sum(map(_count_found, truths, runs.answers)) for runs in both]
        wrong = [sum(map(len, runs.answers)) - count for runs, count in zip(both, found, strict=True)]
        yield Row(f"{case.name}: found", *(Share(count, total) for count in found), PEER)
        yield Row(f"{case.name}: wrong or misplaced", *wrong, PEER)
        yield Row(f"{case.name}: time a photo", ours.mean, peer.mean, PEER, "ms")


def _compose(
    random: np.random.Generator, case: _Case, covers: list[Path], streets: list[Path], file: Path
) -> list[Instance]:
    grid = random.choice(streets, (case.tiles, case.tiles), replace=False)
    scene = np.vstack(
        [np.hstack([Image.open(street).convert("RGB").resize(_TILE) for street in row]) for row in grid]
    )
    cells, instances = np.ndindex(case.covers, case.covers), []
    for cell, cover in zip(cells, random.choice(covers, case.covers**2, replace=False), strict=True):
        picture = Image.open(cover).convert("RGB")
        centre = (cell + random.uniform(0.45, 0.55, 2)) / case.covers * scene.shape[1::-1]
        matrix = camera_view(random, picture.size, centre, case.side, np.radians(case.slant))
        paste(scene, np.asarray(picture), matrix)
        instances.append((cover.stem, picture.size, ww.geometry.outline(matrix, picture.size)))
    Image.fromarray(scene).save(file, quality=88)
    return instances


def _count_found(truth: list[Instance], found: list[ww.Detection]) -> int:
    """Instances with a pose that is off at the picture's corners by under a tenth of the diagonal.

    A detection's own `corners` would leave out a picture's white margin.
    """
    return sum(
        any(
            each.label == label
            and np.hypot(*(ww.geometry.outline(each.transform, size) - corners).T).mean()
            < 0.1 * np.hypot(*np.ptp(corners, axis=0))
            for each in found
        )
        for label, size, corners in truth
    )
