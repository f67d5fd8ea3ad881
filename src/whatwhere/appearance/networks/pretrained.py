"""The embedding of a picture by a pretrained network: its pooled output, before the classifier head.

Such vectors serve many tasks that the network never saw (Razavian, Azizpour, Sullivan and Carlsson, "CNN
features off-the-shelf: an astounding baseline for recognition", 2014).
"""

import os
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.networks.sources import pinned
from whatwhere.errors import ModelError, needs_extra
from whatwhere.image import ImageLike, load
from whatwhere.storage.models import expect, storable

DEFAULT_NETWORK = "facebook/dinov2-small"
_MIN_SIDE = 1024  # A large picture is reduced to no fewer pixels than this on its long side.
_MAX_ASPECT_RATIO = 8  # Preprocessing enlarges the short side, which would make a thin strip huge.


def pretrained(image: ImageLike, name: str | os.PathLike = DEFAULT_NETWORK) -> NDArray[np.float32]:
    """Describe a picture by a pretrained network. This needs ``whatwhere[learned]``.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    name : str or path
        A network of timm or transformers: its folder, or its name on the Hugging Face hub, perhaps with
        ``@revision``. It is downloaded once, and brings its own size, crop, mean and deviation.

    Returns
    -------
    (D,) float32 ndarray
        Of length 1.

    Raises
    ------
    ModelError
        If the network cannot be found, downloaded or used.
    """
    return PretrainedNetwork.named(name)(image)


@storable("pretrained network")
@dataclass(frozen=True)
class PretrainedNetwork:
    """One revision of a network. Its files are read when it first describes a picture."""

    name: str
    revision: str

    def __post_init__(self) -> None:
        is_pinned = re.fullmatch("[0-9a-f]{40,64}", self.revision)
        expect(isinstance(self.name, str) and is_pinned, "a network has a name and a revision")

    @classmethod
    def named(cls, name: str | os.PathLike) -> Self:
        with needs_extra("learned", "a pretrained network"):
            import torch  # noqa: F401  Its absence is to be known before any download.
        return cls(*pinned(name))

    def __call__(self, image: ImageLike) -> NDArray[np.float32]:
        with needs_extra("learned", "a pretrained network"):
            from whatwhere.appearance.networks.backbones import backbone

        pixels = load(image, colour=True, min_side=_MIN_SIDE, max_side=2 * _MIN_SIDE, share=True).pixels
        height, width = pixels.shape[:2]
        top, left = (max(side - _MAX_ASPECT_RATIO * min(height, width), 0) // 2 for side in (height, width))
        middle = Image.fromarray(pixels[top : height - top, left : width - left])
        vector = backbone(self.name, self.revision)(middle)
        if not np.isfinite(vector).all():
            raise ModelError(f"{self.name}: this network gives values that are not finite")
        return vector / (np.linalg.norm(vector) or 1)
