"""Features beside their peers: a module an area, whose ``CONTESTS`` lists them. `feature_speed` runs them."""

from collections.abc import Callable
from typing import Literal, NamedTuple


class Contest(NamedTuple):
    """Functions of a uint8 array, that do the same work. Of the `peers`, the fastest is reported."""

    name: str
    ours: Callable
    peers: dict[str, Callable]
    picture: Literal["grey", "colour", "silhouette"] = "grey"
    target: str = "1x"
