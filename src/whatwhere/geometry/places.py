"""Counting each point once, however many matches it takes part in.

A keypoint with two orientations is matched twice, and one blob may attract dozens of wrong matches.
Neither is more evidence than a single match.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.cells import EMPTY, slot_of, slots_for
from whatwhere.simd import inline, kernel

_COORDINATE_MASK = 2**31 - 1


def places_of(points: NDArray[np.float64], grain: float) -> NDArray[np.int32]:
    """For each of (N, 2) `points`, the index of the first that rounds to the same multiples of `grain`."""
    places = np.empty(len(points), np.int32)
    keys, firsts = np.full((2, slots_for(2 * len(points))), EMPTY, np.int64)
    _find_places(points, grain, keys, firsts, places)
    return places


@kernel
def _find_places(points: NDArray, grain: float, keys: NDArray, firsts: NDArray, places: NDArray) -> None:
    for index in range(len(points)):
        column = math.floor(points[index, 0] / grain + 0.5) & _COORDINATE_MASK
        row = math.floor(points[index, 1] / grain + 0.5) & _COORDINATE_MASK
        slot, is_new = slot_of(keys, len(keys), row << 31 | column)
        if is_new:
            firsts[slot] = index
        places[index] = firsts[slot]


# A register follows one count at a time. It holds each match's source place and target place, and
# for each place the number of the last count that met it. A last column holds the current number.
_SOURCE, _TARGET, _SOURCE_MET, _TARGET_MET = range(4)


def register_of(source: NDArray[np.float64], target: NDArray[np.float64]) -> NDArray[np.int32]:
    """What `start_count` and `counts_anew` work on. Points that round to one pixel are one place."""
    register = np.zeros((4, len(source) + 1), np.int32)
    register[_SOURCE, :-1], register[_TARGET, :-1] = places_of(source, 1.0), places_of(target, 1.0)
    return register


@inline
def start_count(register: NDArray) -> None:
    register[0, -1] += 1


@inline
def counts_anew(register: NDArray, match: int) -> bool:
    """Whether neither point of `match` has been counted since `start_count`. If so, both now are."""
    source, target, current = register[_SOURCE, match], register[_TARGET, match], register[0, -1]
    if register[_SOURCE_MET, source] == current or register[_TARGET_MET, target] == current:
        return False
    register[_SOURCE_MET, source] = register[_TARGET_MET, target] = current
    return True
