"""Checks on the arguments of features."""

from numbers import Integral

from whatwhere.errors import ArgumentError


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ArgumentError(f"{name} must be a whole number from {least} to {most}, got {value!r}")
