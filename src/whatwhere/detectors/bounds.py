"""Tests for the values of a saved detector, in whose place a file may hold anything."""

from typing import Any

#: No weight, vote or margin is larger, so that their sums stay finite in 32 bits.
STRONGEST = 1e6
#: Of a window, in cells.
LONGEST_SIDE = 128


def is_whole(value: Any, least: int, most: float) -> bool:
    return type(value) is int and least <= value <= most


def is_number(value: Any, least: float = -STRONGEST, most: float = STRONGEST) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and least <= value <= most


def is_pair(values: Any, least: float = -STRONGEST, most: float = STRONGEST) -> bool:
    return is_tuple_of(values, object) and [is_number(each, least, most) for each in values] == [True] * 2


def is_tuple_of(values: Any, kind: type) -> bool:
    return isinstance(values, tuple) and all(isinstance(each, kind) for each in values)


def are_moderate(*arrays: Any) -> bool:
    return all(abs(array).max(initial=0) <= STRONGEST for array in arrays)
