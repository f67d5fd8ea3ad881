"""Learn which fields ORB and FREAK compare, and write the tables into the package.

This is the greedy search of Rublee et al. 2011, section 4.3: go through all pairs, the most evenly split
first, and keep each that is little correlated with those kept. If too few are, allow more correlation.

The photos come with scikit-image and are CC0 or in the public domain. Run this after changing either
pattern. Descriptors made before and after do not match.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage import data

from whatwhere.keypoints.describe import freak, orb
from whatwhere.keypoints.describe.binary import SamplingPattern, all_pairs, binary_features

PHOTOS = "astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "rocket", "text"
CORNERS_A_PHOTO = 1000


def learn(fields: NDArray, orientation_weights: NDArray, count: int) -> NDArray[np.uint8]:
    pairs, _ = all_pairs(fields)
    tests = _outcomes(
        SamplingPattern(fields, np.pad(pairs, [(0, -len(pairs) % 32), (0, 0)]), orientation_weights)
    )[: len(pairs)]
    means = _mean_bit(tests)
    order = np.argsort(np.abs(means - 0.5), kind="stable")
    order = order[(means[order] > 0) & (means[order] < 1)]
    for limit in np.arange(0.3, 1, 0.02):
        kept, left = [], order
        while len(left) and len(kept) < count:
            best, left = left[0], left[1:]
            kept.append(best)
            covariances = _mean_bit(tests[left] & tests[best]) - means[left] * means[best]
            spreads = np.sqrt(means[left] * (1 - means[left]) * means[best] * (1 - means[best]))
            left = left[np.abs(covariances) < limit * spreads]
        if len(kept) == count:
            return pairs[kept]
    raise SystemExit(f"The pattern has fewer than {count} distinct pairs.")


def _outcomes(pattern: SamplingPattern) -> NDArray[np.uint64]:
    """A row for each pair, with a bit for each corner."""
    described = [
        binary_features(pattern, getattr(data, name)(), CORNERS_A_PHOTO, None, True, None) for name in PHOTOS
    ]
    bits = np.unpackbits(np.concatenate([each.descriptors for each in described]), axis=1, bitorder="little")
    return np.packbits(bits[: len(bits) // 64 * 64], axis=0).T.copy().view(np.uint64)


def _mean_bit(rows: NDArray[np.uint64]) -> NDArray[np.float64]:
    return np.bitwise_count(rows).mean(axis=1) / 64


if __name__ == "__main__":
    folder = Path(orb.__file__).parent
    np.save(folder / "orb_pairs.npy", learn(orb.FIELDS, orb.CENTROID, 256))
    np.save(folder / "freak_pairs.npy", learn(freak.FIELDS, freak.ORIENTATION_WEIGHTS, 512))
