"""Joining frames by their links: the sure ones first, and then those that the grid vouches for.

A link is dropped if it would lay frames on one another that contradict each other.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import in_parallel
from whatwhere.stitching.explanation import JOINED, PairVerdicts
from whatwhere.stitching.shifts.correlation import Peak, likely_shifts, nearest_peak
from whatwhere.stitching.shifts.frames import Frames
from whatwhere.stitching.shifts.grid import TileGrid, evident_grid, is_along_an_axis
from whatwhere.stitching.shifts.links import ShiftLink, beats, doubt, ranked, tested

#: A shift within this of a whole pixel is taken to be one.
WHOLE_PIXEL = 0.1

_MAX_DISTANCE = 40  # places in the order, between frames that are compared
_SHIFTS_IN_ALL, _MIN_SHIFTS, _MAX_SHIFTS = 100, 3, 16  # that are tested: in a small set, and for one pair
_CHANCE_PERCENTILE, _MIN_RUNNERS_UP = 90, 10
_UNRIVALLED_CORRELATION = 0.995
_STAGE_ERROR = 0.025  # of the frame's side
_MAX_CLASH = 0.5  # detail that is contradicted, as a share of that which agrees
_LOOP_ERROR = 3  # pixels
_GUESS_WEIGHT = 1e-3  # of a link that the grid alone gives


class ShiftMosaic:
    """The `links` that join some frames, and the `groups` of frames that they connect."""

    def __init__(self, frames: Frames, verdicts: PairVerdicts) -> None:
        self.links: list[ShiftLink] = []
        self._frames, self._verdicts, count = frames, verdicts, len(frames.photos)
        self.groups, self._places = np.arange(count), np.zeros((count, 2), np.int64)
        self._sizes = np.array([photo.size for photo in frames.photos])
        self._tolerance = _STAGE_ERROR * math.sqrt(self._sizes[0].prod())
        self._ranked: dict[tuple[int, int], list[ShiftLink]] = {}

    @property
    def is_whole(self) -> bool:
        return bool((self.groups == self.groups[0]).all())

    def follow(self, shifts: dict[tuple[int, int], NDArray]) -> bool:
        """Join the pairs whose shifts keypoints gave. Returns whether correlation overruled any."""

        def best_links(pair: tuple[int, int]) -> tuple[ShiftLink, ShiftLink]:
            given = tested(self._frames, *pair, shifts[pair])
            if given.correlation >= _UNRIVALLED_CORRELATION:
                return given, given
            # In a list of like items, most keypoints may match one item further.
            other = next(iter(self._compare(pair, _MAX_SHIFTS // 2)), given)
            return given, other if beats(other, given) else given

        found = sorted(in_parallel(best_links, list(shifts)), key=lambda links: -links[1].evidence)
        joined = [self._join(link, "joined by keypoints and correlation") for _, link in found if link.fits]
        return not all(joined) or any(link is not given and link.fits for given, link in found)

    def search(self) -> None:
        """Compare frames that are ever further apart in their order, until all are joined."""
        count = len(self.groups)
        shifts = min(max(2 * _SHIFTS_IN_ALL // (count * (count - 1)), _MIN_SHIFTS), _MAX_SHIFTS)

        sure, chance = list(self.links), 0.0
        for distance in range(1, min(count, _MAX_DISTANCE + 1)):
            pairs = [
                (a, a + distance)
                for a in range(count - distance)
                if self.groups[a] != self.groups[a + distance]
            ]
            self._ranked.update(
                zip(pairs, in_parallel(partial(self._compare, count=shifts), pairs), strict=True)
            )
            # A pair has one true shift at most, so the runners-up show what chance can do.
            runners_up = [links[1].evidence for links in self._ranked.values() if len(links) > 1]
            if len(runners_up) >= _MIN_RUNNERS_UP:
                chance = float(np.percentile(runners_up, _CHANCE_PERCENTILE))
            for links in sorted((self._ranked[pair] for pair in pairs), key=_best_first):
                if doubt(links, chance) is None and self._join(links[0], "joined by correlation"):
                    sure.append(links[0])
        for pair, links in self._ranked.items():
            if reason := doubt(links, chance):
                self._say(pair, reason, links[0].correlation * links[0].agreement if links else 0)
        if self.is_whole:
            return
        fitting = [link for links in self._ranked.values() for link in links if link.fits]
        known = [link for link in sure if (link.a, link.b) not in self._ranked]
        if grid := evident_grid(count, known + fitting, sure, self._tolerance):
            self._fill(grid)
        else:
            self._repeat_steps(sure, chance)

    def places(self, members: list[int]) -> NDArray[np.int64]:
        """The top-left pixels of the frames of one group: the whole pixels nearest to a least-squares fit."""
        columns = {number: at for at, number in enumerate(members)}
        links = [link for link in self.links if link.a in columns]
        rows = np.zeros((len(links), len(members)))
        for row, link in zip(rows, links, strict=True):
            row[[columns[link.a], columns[link.b]]] = np.array([-1, 1]) * max(link.evidence, _GUESS_WEIGHT)
        shifts = np.array(in_parallel(self._exact_shift, links)) * rows.max(axis=1, keepdims=True)
        return np.rint(np.vstack([[0, 0], np.linalg.lstsq(rows[:, 1:], shifts)[0]])).astype(np.int64)

    def _compare(self, pair: tuple[int, int], count: int) -> list[ShiftLink]:
        first, second = (self._frames[number].coarse for number in pair)
        return ranked(self._frames, *pair, likely_shifts(first, second, count))

    def _exact_shift(self, link: ShiftLink) -> NDArray[np.float64]:
        peak: ShiftLink | Peak = link
        if link.fits and self._frames[link.a].fine.step > 1:
            peak = nearest_peak(self._frames.full_size(link.a), self._frames.full_size(link.b), link.shift)
        # Along a chain, the noise in the fractions of shifts that are really whole would add up.
        return peak.shift + peak.fraction * (abs(peak.fraction) > WHOLE_PIXEL)

    def _fill(self, grid: TileGrid) -> None:
        """Join the grid's neighbours by what little they share, and then by the grid's steps alone."""
        found, guessed = [], []
        for a, b in grid.neighbours():
            if self.groups[a] == self.groups[b]:
                continue
            shift = grid.shift(a, b)
            links = [*self._ranked.get((a, b), ()), tested(self._frames, a, b, shift)]
            if near := [
                link for link in links if link.fits and abs(link.shift - shift).max() <= 2 * self._tolerance
            ]:
                found.append(near[0])
            else:
                guessed.append(ShiftLink(a, b, np.rint(shift).astype(np.int64), np.zeros(2)))
        for link in sorted(found, key=lambda link: -link.evidence):
            self._join(link, "joined by correlation, where the grid expects it")
        for link in guessed:
            self._join(link, "joined by the grid's step alone, as their overlap is blank")

    def _repeat_steps(self, sure: list[ShiftLink], chance: float) -> None:
        """Tiles in no order still lie on a grid, so a link is believed if it takes the step of a sure one."""
        steps = np.array(
            [sign * link.shift for link in sure for sign in (1, -1) if is_along_an_axis(link.shift)]
        ).reshape(-1, 2)
        for link, *_ in sorted(filter(None, self._ranked.values()), key=_best_first):
            is_step = (abs(steps - link.shift).max(axis=1) <= self._tolerance).any()
            if (
                is_step
                and link.fits
                and link.evidence > chance
                and self.groups[link.a] != self.groups[link.b]
            ):
                self._join(link, "joined by correlation, at a step that other tiles take")

    def _join(self, link: ShiftLink, how: str) -> bool:
        move, closing = self._places[link.a] + link.shift - self._places[link.b], []
        if self.groups[link.a] != self.groups[link.b]:
            others = list(self._other_overlaps(link, move))
            closing = [other for other, error in others if other.fits and error <= _LOOP_ERROR]
            support = sum(each.support for each in (link, *closing))
            if sum(other.detail for other, _ in others if other.is_contradicted) > _MAX_CLASH * support:
                self._say(link[:2], f"at a shift of {link.shift[0]}, {link.shift[1]} pictures would clash", 1)
                return False
            theirs = self.groups == self.groups[link.b]
            self._places[theirs] += move
            self.groups[theirs] = self.groups[link.a]
        elif abs(move).max() > _LOOP_ERROR:
            return False
        self.links += [link, *closing]
        self._say(link[:2], f"{how}; {link.measures}" if link.fits else how, JOINED)
        return True

    def _other_overlaps(self, link: ShiftLink, move: NDArray) -> Iterator[tuple[ShiftLink, int]]:
        """The untested overlaps if the second frame's group is moved, and how far from there each peaks."""
        ours, theirs = (np.flatnonzero(self.groups == self.groups[number]).tolist() for number in link[:2])
        for a, b in product(ours, theirs):
            shift = self._places[b] + move - self._places[a]
            overlaps = ((shift < self._sizes[a]) & (-shift < self._sizes[b])).all()
            if overlaps and not (link.fits and (a, b) == link[:2]):
                other = tested(self._frames, a, b, shift)
                if other.is_contradicted:  # Where there is nothing to hold on to, a climb goes astray.
                    other = tested(self._frames, a, b, shift, climb=False)
                yield other, abs(other.shift - shift).max()

    def _say(self, pair: tuple[int, int], text: str, closeness: float) -> None:
        self._verdicts.add(self._frames.photos[pair[0]], self._frames.photos[pair[1]], text, closeness)


def _best_first(links: list[ShiftLink]) -> float:
    return -links[0].evidence if links else 0
