"""Every feature's time beside its fastest peer, at three sizes. ``ONLY=orb,hog`` picks contests or areas."""

import importlib
import os
import pkgutil
import time
from collections.abc import Callable, Iterator
from statistics import median

import contests
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from rows import Row, Setup

SIZES = (128, 128), (640, 480), (4000, 3000)
_SECONDS_A_CONTEST, _MOST_ROUNDS = 0.3, 31
_LONGEST_WAIT = 12.0  # A peer whose time at the last size predicts more seconds than these is not run.


def rows(setup: Setup) -> Iterator[Row]:
    only = set(filter(None, os.environ.get("ONLY", "").split(",")))
    sizes = SIZES[: 2 if setup.quick else None]
    pictures = [_pictures(setup, size) for size in sizes]
    for area in pkgutil.iter_modules(contests.__path__):
        for contest in importlib.import_module(f"contests.{area.name}").CONTESTS:
            if not only or only & {area.name, contest.name}:
                yield from _contest(contest, [kinds[contest.picture] for kinds in pictures])


def _contest(contest: contests.Contest, pictures: list[NDArray]) -> Iterator[Row]:
    peers, pixel_costs = contest.peers, dict.fromkeys(contest.peers, 0.0)
    for function in contest.ours, *peers.values():
        function(pictures[0])
    for pixels in pictures:
        height, width = pixels.shape[:2]
        # A small picture's time is mostly overhead, and predicts nothing.
        if width == SIZES[-1][0]:
            bound = min(_LONGEST_WAIT / (width * height), 3 * min(pixel_costs.values(), default=0))
            peers = {name: peer for name, peer in peers.items() if pixel_costs[name] <= bound}
        ours, *theirs = _seconds([contest.ours, *peers.values()], pixels)
        pixel_costs = {name: seconds / (width * height) for name, seconds in zip(peers, theirs, strict=True)}
        best, peer = min(zip(theirs, peers, strict=True), default=(None, ""))
        name = f"{contest.name}, {width} x {height}"
        yield Row(name, 1000 * ours, best and 1000 * best, peer, "ms", contest.target if peer else "")


def _seconds(functions: list[Callable], pixels: NDArray) -> list[float]:
    """The median of each, in turns, by the time that the processor gave this process."""
    times = []
    while len(times) < _MOST_ROUNDS and np.sum(times) < _SECONDS_A_CONTEST * (1 if times[2:] else 10):
        times.append([])
        for function in functions:
            start = time.process_time()
            function(pixels)
            times[-1].append(time.process_time() - start)
    return [median(column) for column in zip(*times, strict=True)]


def _pictures(setup: Setup, size: tuple[int, int]) -> dict[str, NDArray]:
    """A photo, or for the largest size a sheet of photos, so that it is as detailed as the others."""
    photos, colour = setup.pictures("landmarks"), Image.new("RGB", size)
    tile = min(size, (500, 375)) if size == SIZES[-1] else size
    corners = [(x, y) for y in range(0, size[1], tile[1]) for x in range(0, size[0], tile[0])]
    for photo, corner in zip(photos, corners, strict=False):
        colour.paste(ImageOps.fit(Image.open(photo).convert("RGB"), tile), corner)
    shape = Image.open(min(setup.folder("mpeg7_shapes").glob("carriage/*.png"))).convert("L")
    silhouette = np.asarray(shape.resize(size, Image.Resampling.BILINEAR)) > 127
    return {
        "colour": np.array(colour),
        "grey": np.array(colour.convert("L")),
        "silhouette": silhouette * np.uint8(255),
    }
