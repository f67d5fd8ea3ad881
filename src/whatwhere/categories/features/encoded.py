"""Features that encode local descriptors with a codebook, such as ``"fisher"`` or ``"vlad:orb"``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features import local_descriptors
from whatwhere.categories.features.inputs import FitData, mirrored, prepared
from whatwhere.categories.features.local_descriptors import DESCRIPTORS
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.feature_registry import FEATURES
from whatwhere.image import ImageLike, Picture
from whatwhere.keypoints.features import Features
from whatwhere.storage.models import expect, storable
from whatwhere.words.encoding.bag import BagCodebook
from whatwhere.words.encoding.fisher import FisherCodebook
from whatwhere.words.encoding.sparse_coding import SparseCodebook
from whatwhere.words.encoding.spatial_pyramid import signed_power, unit_length
from whatwhere.words.encoding.vlad import VladCodebook

EncodingCodebook: TypeAlias = BagCodebook | FisherCodebook | SparseCodebook | VladCodebook

MAX_TRAINING_PICTURES = 150
_MAX_DESCRIPTORS_PER_PICTURE = 1000  # in training
_MAX_VALUE = 256  # in a descriptor
_MAX_SQUARED_DISTANCE = 1e33  # well within float32


@storable("encoded look")
@dataclass(frozen=True, eq=False)
class Encoded:
    """A trained codebook for one of the local `DESCRIPTORS`.

    Where a dense descriptor is not mirror invariant, the encodings of the picture and of its mirror image are
    averaged. That helps as much as training on both.
    """

    descriptor: str
    codebook: EncodingCodebook

    def __post_init__(self) -> None:
        expect(
            self.descriptor in DESCRIPTORS and isinstance(self.codebook, EncodingCodebook),
            "a codebook is known",
        )
        expect(
            _squared_distance_bound(self.codebook) < _MAX_SQUARED_DISTANCE, "no distance to a word overflows"
        )

    @classmethod
    def fit(cls, train: Callable[..., EncodingCodebook], data: FitData) -> Self:
        """Train a codebook with `train`, on the descriptor that the `argument` of the data names."""
        name = data.argument or "dense_sift"
        if name not in DESCRIPTORS:
            raise ArgumentError(f"{name!r} is no local descriptor: choose from {', '.join(DESCRIPTORS)}")

        def sample(image: ImageLike) -> Features:
            found = local_descriptors.describe(name, prepared(image))
            return found[
                np.random.default_rng(data.seed).permutation(len(found))[:_MAX_DESCRIPTORS_PER_PICTURE]
            ]

        samples = data.each(sample, MAX_TRAINING_PICTURES)
        if not any(map(len, samples)):
            raise ImageError(f"{name} finds no keypoint in the pictures: choose another feature")
        return cls(name, train(samples, seed=data.seed))

    def __call__(self, picture: Picture) -> NDArray[np.float32]:
        spec, describe = FEATURES[self.descriptor], partial(local_descriptors.describe, self.descriptor)
        views = [picture, mirrored(picture)] if spec.dense and not spec.mirror_invariant else [picture]
        mean = np.mean([self.codebook.encode(describe(view), view.size) for view in views], axis=0)
        # A second root damps bursts further, which helps where there are few pictures to learn from.
        return unit_length(signed_power(mean, 0.5)) if isinstance(self.codebook, FisherCodebook) else mean


def _squared_distance_bound(codebook: EncodingCodebook) -> float:
    """A bound on any descriptor's squared distance to a word, which must not overflow in the kernels."""
    if not isinstance(codebook, FisherCodebook):
        words = codebook.atoms if isinstance(codebook, SparseCodebook) else codebook.centres
        return float(np.square(abs(words.astype(float)) + _MAX_VALUE).sum(axis=1).max())
    reach = ((abs(codebook.mean.astype(float)) + _MAX_VALUE) @ abs(codebook.projection)).max()
    offsets = abs(codebook.mixture.means.astype(float)) + reach + _MAX_VALUE
    return float((np.square(offsets) / np.minimum(codebook.mixture.variances, 1)).sum(axis=1).max())
