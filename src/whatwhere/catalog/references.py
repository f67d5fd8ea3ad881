"""One view of an object: what a catalog keeps of it, and what recognition derives from that."""

import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.errors import ImageError
from whatwhere.image import ImageLike, Picture, load, load_mask, name_of
from whatwhere.keypoints.extrema import ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.sift import best_features

#: Raise this whenever `describe` gives other features. Catalogs then index their pictures again.
DESCRIPTION_VERSION = 1

WORKING_SIDE = 640
MAX_FEATURES = 1000
_LEAST_FEATURES = 10
_ENOUGH_WITHOUT_DOUBLING = 500


class StoredPicture(NamedTuple):
    """A view at working size, from which all else can be rebuilt."""

    jpeg: bytes
    mask: bytes | None  # a 1-bit PNG of the same size, white on the object
    size: tuple[int, int]  # of the original


@dataclass(frozen=True, eq=False)
class Reference:
    """A described view. `features` are in pixels of the stored picture, which has `size`."""

    stored: StoredPicture
    size: tuple[int, int]
    features: Features

    @property
    def from_original(self) -> NDArray[np.float64]:
        """Maps pixels of the original to the stored picture."""
        x, y = np.divide(self.size, self.stored.size)
        return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def prepare(image: ImageLike, mask: ImageLike | None = None, name: str | None = None) -> Reference:
    """Make a reference of a picture, or raise `ImageError` if it could never be recognised.

    It is described from its stored form, so that describing it again later gives the same.
    """
    picture = load(image, colour=True, max_side=WORKING_SIDE)
    reference = describe(_compress(picture, picture.mask if mask is None else load_mask(mask, picture)))
    if (count := len(reference.features)) < _LEAST_FEATURES:
        raise ImageError(
            f"{name or name_of(image)}: too little detail to be recognised ({count} keypoints, and "
            f"{_LEAST_FEATURES} are needed): it is blank, faint, blurred or tiny"
        )
    return reference


def describe(stored: StoredPicture) -> Reference:
    """Derive what recognition needs from a stored picture."""
    pixels = load(stored.jpeg).pixels
    mask = None if stored.mask is None else load(stored.mask).pixels > 0
    space = ScaleSpace(pixels)
    if len(space.extrema) < _ENOUGH_WITHOUT_DOUBLING:
        space.double()
    return Reference(stored, (pixels.shape[1], pixels.shape[0]), best_features(space, MAX_FEATURES, mask))


def _compress(picture: Picture, mask: NDArray[np.bool_] | None) -> StoredPicture:
    jpeg = _encode(picture.pixels, format="JPEG", quality=85)
    return StoredPicture(jpeg, None if mask is None else _encode(mask, format="PNG"), picture.size)


def _encode(pixels: NDArray, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, **options)
    return file.getvalue()
