"""Every feature's time beside its fastest peer, at three sizes. ``ONLY=orb,hog`` picks contests or areas.

Times are milliseconds that the processor gave to one thread. Where there is no peer, one pass over the input
at the bandwidth of memory stands in.
"""

import importlib
import pkgutil
import time
from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from harness import table
from harness.rows import Cells, Note, Setup, is_chosen, skippable
from numpy.typing import NDArray
from PIL import Image, ImageOps

from features import contests

SIZES = (128, 128), (640, 480), (4000, 3000)
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 31
_SECONDS = 0.5, 0.12  # after which no round starts: before the fewest are done, and after
_LONGEST_WAIT = 12.0  # A peer whose time at the last size predicts more seconds than these is not run.
_LONGEST_WARM_UP = 0.5
_WORST = 10


class Result(NamedTuple):
    """Of one contest at one size. `ratio` is the rival's time over ours. `peer` is empty for memory."""

    name: str
    size: str
    seconds: float
    peer: str
    ratio: float


def rows(setup: Setup) -> Iterator[Cells | Note]:
    pictures, results = [_pictures(setup, size) for size in SIZES[: 2 if setup.quick else None]], []

    def row(contest: contests.Contest) -> Iterator[Cells]:
        found = list(_contest(contest, [kinds[contest.picture] for kinds in pictures]))
        results.extend(each for each in found if each.peer or not contest.peers)
        yield _cells(contest, found)

    for area in pkgutil.iter_modules(contests.__path__):
        for contest in importlib.import_module(f"features.contests.{area.name}").CONTESTS:
            if is_chosen(area.name, contest.name):
                yield from skippable(contest.name, row(contest))

    results.sort(key=attrgetter("ratio"))
    largest = _size(pictures[-1]["grey"])
    passes = [
        f"{each.name} {1 / each.ratio:,.0f}" for each in results if not each.peer and each.size == largest
    ]
    if passes:
        yield Note(
            f"Without a peer, in passes over {largest} at {_bandwidth() / 1e9:.0f} GB/s: {', '.join(passes)}."
        )
    for rank, each in enumerate([each for each in results if each.peer][:_WORST], 1):
        yield Note(f"Gap {rank}: {each.name} at {each.size}, {each.ratio:.2f}x {each.peer}.")


def _cells(contest: contests.Contest, results: list[Result]) -> Cells:
    def cell(result: Result) -> str:
        ratio = f"{result.ratio:.{2 if result.ratio < 1.1 else 1}f}x"
        if not result.peer:
            ratio = f"{1 / result.ratio:,.0f} passes"
        elif result.ratio < float(contest.target.rstrip("x")):
            ratio = f"**{ratio}**"
        return f"{table.figure(1000 * result.seconds, 'ms').removesuffix(' ms')} ({ratio})"

    peers = dict.fromkeys(result.peer for result in results if result.peer)
    return Cells(
        {"Figure": contest.name, "Peer": "; ".join(peers) or "none"}
        | {result.size: cell(result) for result in results}
        | {"Target": contest.target if peers else ""}
    )


def _contest(contest: contests.Contest, pictures: list[NDArray]) -> Iterator[Result]:
    peers, costs = contest.peers, {}
    for pixels in pictures:
        area = pixels.shape[0] * pixels.shape[1]
        # Only the last size is predicted, as a small picture's time is mostly overhead.
        waits = {function: cost * area for function, cost in costs.items() if pixels.shape[1] == SIZES[-1][0]}
        bound = min(_LONGEST_WAIT, 3 * min((waits.get(peer, 0) for peer in peers.values()), default=0))
        peers = {name: peer for name, peer in peers.items() if waits.get(peer, 0) <= bound}
        for function in contest.ours, *peers.values():
            if waits.get(function, 0) < _LONGEST_WARM_UP:
                function(pixels)  # It compiles, or prepares what it needs at this size.
        ours, *theirs = _seconds([contest.ours, *peers.values()], pixels)
        costs = dict(zip([contest.ours, *peers.values()], np.divide([ours, *theirs], area), strict=True))
        best, peer = min(zip(theirs, peers, strict=True), default=(pixels.nbytes / _bandwidth(), ""))
        yield Result(contest.name, _size(pixels), ours, peer, best / ours)


def _seconds(functions: list[Callable], pixels: NDArray) -> NDArray:
    """The median processor time of each, in turns."""
    times, spent = [], 0.0
    while len(times) < _MOST_ROUNDS and spent < _SECONDS[len(times) >= _FEWEST_ROUNDS]:
        times.append([])
        for function in functions:
            start = time.process_time()
            function(pixels)
            times[-1].append(time.process_time() - start)
        spent += sum(times[-1])
    return np.median(times, axis=0)


@cache
def _bandwidth() -> float:
    """The bytes that one thread reads in a second, from an array larger than any cache."""
    return 2**28 / _seconds([np.max], np.ones(2**28, np.uint8))[0]


def _size(pixels: NDArray) -> str:
    return f"{pixels.shape[1]} x {pixels.shape[0]}"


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
