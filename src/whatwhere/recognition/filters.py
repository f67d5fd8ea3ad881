"""Which answers a caller wants: those of some objects only, and down to which score.

A filter widens a search and narrows its answers. The wanted views get a shortlist of their own, so that
others cannot crowd them out. The others still compete for each region, so that an unwanted sibling is not
given a wanted name.
"""

from numbers import Real

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.lazy import cached_property


class WantedViews(frozenset[int]):
    """The ids of the views that may be answers."""

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        """Ascending."""
        return np.sort(np.fromiter(self, np.int64, len(self)))


def check_min_score(min_score: object) -> float:
    if not isinstance(min_score, Real) or not 0 <= float(min_score) <= 1:
        raise ArgumentError(f"min_score must be a number from 0 to 1, got {min_score!r}")
    return float(min_score)
