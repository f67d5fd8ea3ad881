"""Range checks on arguments."""

from numbers import Real

import numpy as np

from whatwhere.errors import ArgumentError

_WHOLE = int, np.integer


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, _WHOLE) and least <= value <= most):
        raise ArgumentError(f"{name} must be a whole number from {least} to {most}, got {value!r}")


def check_positive_whole(name: str, value: object) -> None:
    if not (isinstance(value, _WHOLE) and value >= 1):
        raise ArgumentError(f"{name} must be a whole number of at least 1, got {value!r}")


def check_fraction(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise ArgumentError(f"{name} must be from 0 to 1, got {value!r}")


def check_positive_fraction(name: str, value: float) -> None:
    if not 0 < value <= 1:
        raise ArgumentError(f"{name} must be above 0 and at most 1, got {value!r}")


def check_seed(seed: object) -> None:
    """The range is the one that both NumPy and scikit-learn take."""
    check_whole("seed", seed, 0, 2**32 - 1)
