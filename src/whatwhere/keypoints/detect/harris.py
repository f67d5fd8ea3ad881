"""Harris corners (Harris and Stephens 1988).

The products of the gradient, averaged under a Gaussian window, form ``M = [[xx, xy], [xy, yy]]``. Both
its eigenvalues are large only at a corner, and so is the response ``det M - k (trace M)^2``. Along an
edge it is negative. Gradients are Sobel's, and the border continues outwards.

C. Harris and M. Stephens, "A combined corner and edge detector", Alvey Vision Conference, 1988.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, load
from whatwhere.keypoints.detect.corner_peaks import corner_peaks
from whatwhere.keypoints.detect.structure_tensor import MAX_SIGMA, corner_response
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import DEFAULT_SCALE, WorkingImage, check_max_features
from whatwhere.keypoints.selection import best_keypoints, within

K = 0.04
QUALITY = 1e-4
#: About the response to a corner of four grey levels. Below it lies the noise of rounding to bytes.
MIN_RESPONSE = 0.3


def harris(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    mask: ImageLike | None = None,
    sigma: float = 1.0,
    k: float = K,
    quality: float = QUALITY,
) -> Features:
    """Find corners at one scale: the local maxima of `harris_response`.

    `image`, `max_features` and `mask` are as for `sift`.

    Parameters
    ----------
    sigma, k : float
        As for `harris_response`. Every keypoint's scale is ``2 * sigma``.
    quality : float
        The weakest response kept, as a share of the strongest. It grows as contrast to the fourth power.

    Returns
    -------
    Features
        Best first, with angles of 0 and no descriptors.
    """
    check_max_features(max_features)
    check_settings(sigma, k, quality)
    working = WorkingImage(image, mask)
    found = corner_peaks(
        working.pixels,
        working.mask,
        sigma,
        k,
        least=MIN_RESPONSE,
        quality=quality,
        scale=DEFAULT_SCALE * sigma,
    )
    return working.to_original(
        best_keypoints(within(found, working.mask), working.pixels.shape, max_features)
    )


def harris_response(image: ImageLike, *, sigma: float = 1.0, k: float = K) -> NDArray[np.float32]:
    """How much each pixel looks like a corner: positive at corners, negative along edges.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    sigma : float
        The window's deviation in pixels, from 0.5 to 6.
    k : float
        From 0 to below 0.25. A larger one rejects more of what resembles an edge.

    Returns
    -------
    (H, W) float32 ndarray
        For gradients in grey levels (0..255) a pixel.
    """
    check_settings(sigma, k)
    return corner_response(load(image, share=True).pixels, sigma, k)[0]


def check_settings(sigma: float = 1.0, k: float = K, quality: float = QUALITY) -> None:
    if not 0.5 <= sigma <= MAX_SIGMA:
        raise ArgumentError(f"sigma must be in 0.5..{MAX_SIGMA}, got {sigma}")
    if not (0 <= k < 0.25 and 0 <= quality <= 1):
        raise ArgumentError(f"k must be from 0 to below 0.25 and quality in 0..1, got {k}, {quality}")
