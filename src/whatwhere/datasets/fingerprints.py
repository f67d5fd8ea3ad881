"""Hashes of pictures, by which a model recognises those that it was trained on.

They are of the decoded pixels, so a file may be moved, renamed or given other metadata. An edited or
recompressed copy has another hash. No picture can be recovered from one.
"""

import hashlib
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ImageError
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.batch import answer_each
from whatwhere.storage.models import expect_array

#: None in a model that was stored without them.
Fingerprints: TypeAlias = NDArray[np.uint64] | None

_MAX_SIDE = 320  # pixels. Stored fingerprints depend on it.


def reduced(image: ImageLike) -> Picture:
    """What is hashed. It has the same fingerprint as `image`, so a caller can decode once."""
    return load(image, colour=True, max_side=_MAX_SIDE, share=True)


def fingerprint(image: ImageLike) -> int:
    """64 bits, among which chance collisions are negligible."""
    pixels = reduced(image).pixels
    return int.from_bytes(hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()[:8])


def fingerprints_of(images: Iterable[ImageLike]) -> NDArray[np.uint64]:
    """One for each picture that can be read, sorted so that their order plays no part."""
    found = answer_each(fingerprint, list(images), None)
    return np.sort(np.array([each for each in found if not isinstance(each, ImageError)], np.uint64))


def expect_fingerprints(stored: Fingerprints) -> None:
    """For a model's ``__post_init__``."""
    if stored is not None:
        expect_array(stored, np.uint64, None)


def count_known(stored: Fingerprints, images: Iterable[ImageLike]) -> int | None:
    """How many of the pictures have one of the `stored` fingerprints, if there are any to compare."""
    return None if stored is None else int(np.isin(fingerprints_of(images), stored).sum())
