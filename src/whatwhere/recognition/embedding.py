"""What the networks make of a view. A catalog stores it as it is, and reads nothing into it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere import neural
from whatwhere.image import load
from whatwhere.recognition.reference import Reference

#: Raise this whenever `embed` changes. Catalogs then embed their pictures again.
EMBEDDING_VERSION = 1
VECTOR_SIZE = 384
VECTOR_SCALE = 400

_SIDE = 154


class Embedding(NamedTuple):
    vector: NDArray[np.int8]  # (VECTOR_SIZE,), a unit vector times VECTOR_SCALE
    details: bytes  # under 29 KB


def embed(reference: Reference) -> Embedding:
    """DINOv2's class token of the stored picture."""
    picture = Image.fromarray(load(reference.stored.jpeg, colour=True).pixels).convert("RGB")
    rgb = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
    token = neural.dino_features(rgb[None], layers=(12,))[0][0, 0]
    vector = np.rint(token * (VECTOR_SCALE / np.linalg.norm(token)))
    return Embedding(vector.clip(-127, 127).astype(np.int8), b"")
