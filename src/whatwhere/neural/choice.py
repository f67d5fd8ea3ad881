"""Whether new work uses the networks, given what the caller asked and what this machine has."""

import logging
from functools import cache

from whatwhere.errors import ArgumentError, WeightsError
from whatwhere.neural.weights import ensure_weights, is_enabled


def check_choice(choice: object) -> bool | None:
    """The value of a `neural` argument."""
    if choice not in (None, True, False):
        raise ArgumentError(f"neural must be True, False or None, got {choice!r}")
    return None if choice is None else bool(choice)


def choose_networks(choice: bool | None, fallback: str) -> bool:
    """If this is True, the weights are there. Without them True raises, and None says once what it does.

    `fallback` completes the sentence "Going on with".
    """
    if not (is_enabled() if choice is None else choice):
        return False
    try:
        ensure_weights()
    except WeightsError as error:
        if choice:
            raise
        _say_once(f"{error}. Going on with {fallback}.")
        return False
    return True


@cache
def _say_once(message: str) -> None:
    logging.getLogger("whatwhere").warning("%s", message)
