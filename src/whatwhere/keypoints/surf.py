"""SURF, from a picture to its features. `fast_hessian` and `surf_descriptor` have the method."""

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.integral import integral
from whatwhere.keypoints.budget import best_keypoints, within
from whatwhere.keypoints.extrema import LEAST_RANGE, grey_range
from whatwhere.keypoints.fast_hessian import hessian_blobs
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.subject import Keypoints, Subject, at_least_two_by_two, check_budget
from whatwhere.keypoints.surf_descriptor import describe_surf, haar_angles


def surf(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
    extended: bool = False,
    contrast: float = 0.03,
) -> Features:
    """Detect and describe speeded-up robust features [1]_.

    SURF is patented in the US. Nothing in whatwhere uses it unless you ask for it by name.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        The budget, which is spread over the picture. None keeps every keypoint.
    keypoints : Features or (N, 2) points, optional
        Describe these, one row each, rather than detect any. `max_features` and `mask` then do not apply.
    orient : bool
        Measure each angle, or else keep those of `keypoints`, which are 0 where there are none.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.
    extended : bool
        128 values rather than 64.
    contrast : float
        The faintest blob kept, as a share of the picture's range of greys.

    Returns
    -------
    Features
        Best first or as given, with (N, 64) or (N, 128) uint8 descriptors within 0..127. They come in
        fours, ``dx, dy, |dx|, |dy|``: the unit vector times 200, with 64 added to the two signed values.

    References
    ----------
    .. [1] H. Bay, A. Ess, T. Tuytelaars and L. Van Gool, "Speeded-up robust features (SURF)",
       CVIU 110(3), 2008.
    """
    subject = Subject(image, mask if keypoints is None else None)
    sums = integral(at_least_two_by_two(subject.pixels))
    if keypoints is None:
        check_budget(max_features)
        if not 0 <= contrast <= 1:
            raise ArgumentError(f"contrast must be in 0..1, got {contrast}")
        blobs = hessian_blobs(sums, contrast * max(grey_range(subject.pixels), LEAST_RANGE))
        chosen = best_keypoints(within(blobs, subject.allowed), subject.pixels.shape, max_features)
    else:
        chosen = subject.inward(keypoints)
    points, scales = chosen.points, chosen.scales
    angles = haar_angles(sums, points, scales) if orient else chosen.angles
    return subject.outward(
        Features(points, scales, angles, describe_surf(sums, points, scales, angles, extended))
    )
