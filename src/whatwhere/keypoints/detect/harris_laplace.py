"""Harris-Laplace: corners that have a scale of their own (Mikolajczyk and Schmid 2004, section 2.2).

Each level of the pyramid gives Harris corners, with its blur as the scale of differentiation and the
next level's as that of integration. A corner is kept if the scale-normalised Laplacian there is
stronger at the scale of integration than at the levels on either side.

This is the paper's simplified, one-pass form. The two scales have the ratio of our levels, 0.79, rather
than 0.7, and a parabola places the scale between levels. The response is taken at every other pixel.

K. Mikolajczyk and C. Schmid, "Scale & affine invariant interest point detectors", IJCV 60(1), 2004.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.keypoints.describe.sampling import patches_around
from whatwhere.keypoints.detect.blobs import build_pyramid
from whatwhere.keypoints.detect.harris import MIN_RESPONSE, QUALITY, K, check_settings
from whatwhere.keypoints.detect.local_maxima import local_maxima
from whatwhere.keypoints.detect.scale_space import LEVELS, Pyramid, level_blur, level_step
from whatwhere.keypoints.detect.structure_tensor import corner_response
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import WorkingImage, check_max_features
from whatwhere.keypoints.selection import best_keypoints, within

_HALVED_BLURS = (level_blur(np.arange(LEVELS + 1)) / 2).tolist()
_SPARE_BITS = 2  # dropped from a plane, so that Sobel's sums fit 16 bits
_LAPLACIAN = np.array([1, 1, 1, 1, -8, 1, 1, 1, 1], np.float32)
_SAMPLING_VARIANCE = 0.4  # the blur that this stencil and the interpolation add, in a level's pixels squared


def harris_laplace(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    k: float = K,
    quality: float = QUALITY,
) -> Features:
    """Find corners of every size, each with the scale at which it stands out.

    As with `sift`, the smallest are sought only if the others do not fill the budget.

    The arguments and the result are those of `harris`.
    """
    check_max_features(max_features)
    check_settings(k=k, quality=quality)
    working = WorkingImage(image, mask)
    space = build_pyramid(working)

    def strong(corners: NDArray[np.float32]) -> NDArray[np.float32]:
        corners = within(corners, working.mask)
        return corners[corners[:, 3] >= quality**0.25 * corners[:, 3].max(initial=0)]

    found = strong(_corners(space.pyramid, range(LEVELS * space.pyramid.octaves.stop - 2), k))
    if space.can_double and (max_features is None or len(found) < max_features):
        space.double()
        found = strong(np.concatenate([_corners(space.pyramid, range(-LEVELS, 0), k), found]))
    return working.to_original(best_keypoints(found, working.pixels.shape, max_features))


def _corners(pyramid: Pyramid, levels: range, k: float) -> NDArray[np.float32]:
    """Rows of ``x, y, scale, contrast`` for the corners of some levels that are at their own scale."""
    found = np.concatenate([_corners_of_level(pyramid, level, k) for level in levels])
    points, own_levels = found[:, :2], found[:, 2].astype(np.intp) + 1
    three_levels = (own_levels[:, None] + (-1, 0, 1)).ravel()
    finer, own, coarser = abs(_laplacian(pyramid, points.repeat(3, axis=0), three_levels)).reshape(-1, 3).T
    rise, fall = own - finer, own - coarser
    peaks = (rise > 0) & (fall >= 0)
    found, rise, fall = found[peaks], rise[peaks], fall[peaks]
    found[:, 2] = level_blur(own_levels[peaks] + 0.5 * (rise - fall) / (rise + fall))
    found[:, 3] **= 0.25
    return found


def _corners_of_level(pyramid: Pyramid, level: int, k: float) -> NDArray[np.float32]:
    """Rows of ``x, y, level, response``."""
    differentiation, integration = _HALVED_BLURS[level % LEVELS :][:2]
    # A level is smooth enough to halve, which leaves an eighth of the work.
    halved = pyramid.plane(level)[::2, ::2] >> _SPARE_BITS
    response, _ = corner_response(halved, integration, k, differentiation * 2**_SPARE_BITS / GREY_STEP)
    found = local_maxima(response, MIN_RESPONSE)
    found[:, :2] *= 2.0 ** (level // LEVELS + 1)
    found[:, 2] = level
    return found


def _laplacian(pyramid: Pyramid, points: NDArray[np.float32], levels: NDArray[np.intp]) -> NDArray:
    blurs, steps = level_blur(levels), level_step(levels)
    around = patches_around(pyramid, points, blurs, None, steps / blurs, 3).reshape(-1, 9)
    return np.einsum("ij,j", around, _LAPLACIAN) * ((blurs / steps) ** 2 + _SAMPLING_VARIANCE)
