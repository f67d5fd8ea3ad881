"""From what a caller gives as a feature to its entry in the registry, and to its function."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere import features as toolbox
from whatwhere.categories.features import fixed_length
from whatwhere.errors import ArgumentError
from whatwhere.feature_registry import FEATURES, FeatureSpec
from whatwhere.image import Picture

Describe: TypeAlias = Callable[[Picture], ArrayLike]
#: One of the `vector_features`, a function from an (H, W, 3) uint8 array to numbers, or a PyTorch module.
Feature: TypeAlias = str | Callable[[NDArray[np.uint8]], ArrayLike]


def vector_features() -> list[str]:
    """The names of the features that give one vector for a picture, with those that callers registered."""
    return [name for name, spec in FEATURES.items() if spec.metric]


def listed(features: Feature | Sequence[Feature]) -> list[Feature]:
    """One feature, several, or their names with commas between, as a list."""
    if isinstance(features, str):
        return [name.strip() for name in features.split(",")]
    return list(features) if isinstance(features, Iterable) and not callable(features) else [features]


def spec_of(feature: Feature) -> FeatureSpec:
    """Raises `ArgumentError` for an unknown name."""
    if callable(feature):
        return FeatureSpec(metric="l2")
    name, colon, _ = str(feature).partition(":")
    if name not in vector_features() or (colon and not FEATURES[name].takes_argument):
        raise ArgumentError(f"{feature!r} is not a feature: choose from {', '.join(vector_features())}")
    return FEATURES[name]


def vector_function(name: str) -> Describe | None:
    """The function of one of the `vector_features`, or None if it has to be fitted."""
    spec = FEATURES[name]
    if spec.fit:
        return None
    if callable(spec.vector):
        return spec.vector
    return getattr(fixed_length, spec.vector) if spec.vector else getattr(toolbox, name)


@dataclass(frozen=True)
class CustomFeature:
    """A caller's function as a feature, whose values are checked."""

    function: Callable[[NDArray[np.uint8]], ArrayLike]

    def __call__(self, picture: Picture) -> NDArray:
        values = np.asarray(self.function(picture.pixels))
        if values.dtype.kind not in "biuf" or not values.size or not np.isfinite(values).all():
            raise ArgumentError(f"a feature must give finite numbers, and {self.function!r} did not")
        return values
