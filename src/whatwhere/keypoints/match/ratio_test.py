"""Nearest-neighbour matching of descriptors, with Lowe's ratio test and an optional cross-check."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import BinaryFeatures, Features
from whatwhere.keypoints.match.hamming import two_nearest_in_bits
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.validation import check_positive_fraction

_MAX_PAIRS = 10**11  # some minutes of a core


def match(
    a: Features | ArrayLike,
    b: Features | ArrayLike,
    *,
    ratio: float | None = 0.8,
    max_distance: float | None = None,
    mutual: bool = False,
    hamming: bool = False,
) -> NDArray[np.intp]:
    """Pair each descriptor of `a` with its exact nearest neighbour in `b`, if it passes the tests.

    Parameters
    ----------
    a, b : Features, or (N, D) array_like of descriptors
    ratio : float or None
        The nearest must be closer than this share of the second nearest (Lowe 2004, section 7.1).
        If `b` has only one descriptor, nothing matches. None skips the test.
    max_distance : float, optional
        The largest distance between matched descriptors: in bits for binary ones, and otherwise
        Euclidean. Those of `sift` have length 252.
    mutual : bool
        Keep only pairs in which each is the other's nearest.
    hamming : bool
        Arrays hold bits, eight to a uint8. `BinaryFeatures` say so themselves.

    Returns
    -------
    (M, 2) ndarray
        Indices into `a` and `b`, the most distinctive match first.
    """
    if ratio is not None:
        check_positive_fraction("ratio", ratio)
    if max_distance is not None and not max_distance >= 0:
        raise ArgumentError(f"max_distance must not be negative, got {max_distance}")
    search, power = (two_nearest_in_bits, 1) if _are_binary(a, b, hamming) else (two_nearest, 2)
    queries, rows = (side.descriptors if isinstance(side, Features) else np.asarray(side) for side in (a, b))
    if not len(queries) or len(rows) < (1 if ratio is None else 2):
        return np.empty((0, 2), np.intp)

    if len(queries) * len(rows) > _MAX_PAIRS:
        raise ArgumentError(
            f"{len(queries):,} x {len(rows):,} descriptors are over {_MAX_PAIRS:,} pairs: describe fewer"
        )
    index, nearest, second = search(queries, rows)
    accepted = np.ones(len(index), bool) if ratio is None else nearest < np.float64(ratio**power) * second
    if max_distance is not None:
        accepted &= nearest <= np.float64(max_distance**power)
    kept = np.flatnonzero(accepted)
    if mutual:
        kept = kept[search(rows[index[kept]], queries).index == kept]
    ratios = np.divide(nearest[kept], second[kept], out=np.ones(len(kept)), where=second[kept] > 0)
    kept = kept[np.argsort(ratios, kind="stable")]
    return np.stack([kept, index[kept]], axis=1)


def _are_binary(a: Features | ArrayLike, b: Features | ArrayLike, hamming: bool) -> bool:
    kinds = {isinstance(side, BinaryFeatures) if isinstance(side, Features) else hamming for side in (a, b)}
    if hamming and False in kinds:
        raise ArgumentError("hamming=True takes BinaryFeatures or arrays of bits, not other Features")
    if len(kinds) > 1:
        raise ArgumentError(
            "binary descriptors match only binary ones: describe both alike, or pass hamming=True for arrays"
        )
    return kinds.pop()
