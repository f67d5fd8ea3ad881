"""Checks on the arguments of features."""

import numpy as np

from whatwhere.errors import ArgumentError

_WHOLE = int, np.integer


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, _WHOLE) and least <= value <= most):
        raise ArgumentError(f"{name} must be a whole number from {least} to {most}, got {value!r}")


def check_seed(seed: object) -> None:
    """The range is the one that both NumPy and scikit-learn take."""
    check_whole("seed", seed, 0, 2**32 - 1)
