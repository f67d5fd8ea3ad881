"""The table of features that a classifier, a gallery or a clustering can take.

To add one, add a `Recipe` to `LOOKS`. What its `fit` returns must be `storable`, and be imported here.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.colour.histogram import colour_histogram
from whatwhere.appearance.colour.layout import colour_layout
from whatwhere.appearance.colour.moments import colour_moments
from whatwhere.appearance.colour.scalable import scalable_colour
from whatwhere.appearance.gradient.edge_histograms import edge_directions, edge_histogram
from whatwhere.appearance.networks.modules import as_feature
from whatwhere.appearance.shape.signature import shape_signature
from whatwhere.appearance.texture.cooccurrence import cooccurrence
from whatwhere.appearance.texture.defects import blemishes
from whatwhere.appearance.texture.fractal import fractal_dimension
from whatwhere.appearance.texture.gabor import gabor
from whatwhere.appearance.texture.gist import gist
from whatwhere.appearance.texture.haar_wavelets import haar_wavelets
from whatwhere.appearance.texture.leung_malik import leung_malik
from whatwhere.appearance.texture.textons import textons
from whatwhere.categories.features import fixed_length
from whatwhere.categories.features.encoded import TRAINING_PICTURES, Encoded
from whatwhere.categories.features.inputs import Lesson
from whatwhere.categories.features.subspaces import Subspace
from whatwhere.categories.learned.training import fit_encoder, fit_pretrained, training_steps
from whatwhere.errors import ArgumentError
from whatwhere.image import Picture
from whatwhere.words.encoding.bag import BagCodebook
from whatwhere.words.encoding.fisher import FisherCodebook
from whatwhere.words.encoding.sparse_coding import SparseCodebook
from whatwhere.words.encoding.vlad import VladCodebook

Describe: TypeAlias = Callable[[Picture], ArrayLike]
#: A name in `LOOKS`, a function from an (H, W, 3) uint8 array to numbers, or a PyTorch module.
Feature: TypeAlias = str | Callable[[NDArray[np.uint8]], ArrayLike]


class Recipe(NamedTuple):
    """How a look is made. It has either `describe` or `fit`."""

    metric: str  # for `distances`. "cosine" is for long vectors that suit a linear classifier
    describe: Describe | None = None
    fit: Callable[[Lesson], Describe] | None = None
    argument: bool = False  # its name may go on after a colon
    supervised: bool = False  # `fit` reads the labels
    refitted: bool = False  # it suits its own pictures better than new ones, so each fold gets its own
    standardised: bool = False  # its values have different units, so each is scaled to unit variance
    any_angle: bool = False  # turning the picture changes it little
    sampled: int = 0  # the pictures that `fit` describes, at most


def _encoding(metric: str, train: Callable, **options: Any) -> Recipe:
    return Recipe(
        metric, fit=partial(Encoded.fit, partial(train, **options)), argument=True, sampled=TRAINING_PICTURES
    )


LOOKS: dict[str, Recipe] = {
    "colour_histogram": Recipe("chi2", colour_histogram, any_angle=True),
    "colour_moments": Recipe("l2", colour_moments, standardised=True, any_angle=True),
    "colour_layout": Recipe("l2", colour_layout),
    "scalable_colour": Recipe("l1", scalable_colour, any_angle=True),
    "lbp": Recipe("chi2", fixed_length.completed_lbp, any_angle=True),
    "lbp_grid": Recipe("chi2", fixed_length.gridded_lbp),
    "cooccurrence": Recipe("chi2", cooccurrence),
    "haralick": Recipe("l2", fixed_length.haralick_means, standardised=True, any_angle=True),
    "gabor": Recipe("chi2", gabor),
    "leung_malik": Recipe("chi2", leung_malik),
    "textons": Recipe("chi2", textons),
    "haar_wavelets": Recipe("chi2", haar_wavelets),
    "fractal_dimension": Recipe("l2", fractal_dimension),
    "blemishes": Recipe("l2", blemishes, standardised=True, any_angle=True),
    "gist": Recipe("chi2", gist),
    "hog": Recipe("l2", fixed_length.square_hog),
    "felzenszwalb_hog": Recipe("l2", fixed_length.square_felzenszwalb_hog),
    "edge_histogram": Recipe("chi2", edge_histogram),
    "edge_directions": Recipe("chi2", edge_directions),
    "pixels": Recipe("l2", fixed_length.thumbnail),
    "shape_signature": Recipe("l2", shape_signature, any_angle=True),
    "shape_measures": Recipe("l2", fixed_length.shape_ratios, standardised=True, any_angle=True),
    "hu_moments": Recipe("l2", fixed_length.hu_roots, standardised=True, any_angle=True),
    "bag": _encoding("chi2", BagCodebook.train, levels=1),
    "vlad": _encoding("cosine", VladCodebook.train),
    "fisher": _encoding("cosine", FisherCodebook.train, components=128, dimensions=80, positions=True),
    "sparse": _encoding("cosine", SparseCodebook.train, levels=1),
    "eigenfaces": Recipe("l2", fit=lambda lesson: Subspace.eigenfaces(lesson.pictures()), refitted=True),
    "fisherfaces": Recipe(
        "l2",
        fit=lambda lesson: Subspace.fisherfaces(lesson.pictures(), lesson.labels),
        supervised=True,
        refitted=True,
    ),
    "autoencoder": Recipe("l2", fit=partial(fit_encoder, "autoencoder"), argument=True),
    "gan": Recipe("l2", fit=partial(fit_encoder, "gan"), argument=True),
    "cnn": Recipe("l2", fit=partial(fit_encoder, "cnn"), argument=True, supervised=True, refitted=True),
    "pretrained": Recipe("cosine", fit=fit_pretrained, argument=True),
}


def listed(features: Feature | Sequence[Feature]) -> list[Feature]:
    """One feature, several, or their names with commas between, as a list."""
    if isinstance(features, str):
        return [name.strip() for name in features.split(",")]
    return list(features) if isinstance(features, Iterable) and not callable(features) else [features]


def recipe_of(feature: Feature) -> Recipe:
    """Raises `ArgumentError` for an unknown name."""
    if callable(feature):
        return Recipe("l2", fit=lambda lesson: OfPixels(as_feature(feature)))
    name, colon, _ = str(feature).partition(":")
    if name not in LOOKS or (colon and not LOOKS[name].argument):
        raise ArgumentError(f"{feature!r} is not a feature: choose from {', '.join(LOOKS)}")
    return LOOKS[name]


def fitting_steps(feature: Feature, pictures: int) -> int:
    """How often fitting a look to so many pictures advances."""
    return training_steps(feature) + min(recipe_of(feature).sampled, pictures)


@dataclass(frozen=True)
class OfPixels:
    """A caller's function as a look."""

    function: Callable[[NDArray[np.uint8]], ArrayLike]

    def __call__(self, picture: Picture) -> NDArray:
        values = np.asarray(self.function(picture.pixels))
        if values.dtype.kind not in "biuf" or not values.size or not np.isfinite(values).all():
            raise ArgumentError(f"a feature must give finite numbers, and {self.function!r} did not")
        return values
