"""The table of looks. A look turns a picture of any size into a vector of one length.

>>> look = Look.fit("gist", ["examples/photo.jpg"])
>>> look("examples/objects/cat.jpg").shape, look.metric
((512,), 'chi2')

To add one, add a `Recipe` to `LOOKS`. What its `fit` returns must be `storable`, and be imported here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.colour.histogram import colour_histogram
from whatwhere.appearance.colour.layout import colour_layout
from whatwhere.appearance.colour.moments import colour_moments
from whatwhere.appearance.colour.scalable import scalable_colour
from whatwhere.appearance.edges import edge_directions, edge_histogram
from whatwhere.appearance.networks.modules import as_feature
from whatwhere.appearance.networks.pretrained import PretrainedNetwork
from whatwhere.appearance.shape.signature import shape_signature
from whatwhere.appearance.texture.cooccurrence import cooccurrence
from whatwhere.appearance.texture.fractal import fractal_dimension
from whatwhere.appearance.texture.gabor import gabor
from whatwhere.appearance.texture.gist import gist
from whatwhere.appearance.texture.haar_wavelets import haar_wavelets
from whatwhere.appearance.texture.leung_malik import leung_malik
from whatwhere.appearance.texture.textons import textons
from whatwhere.categories import plain_looks
from whatwhere.categories.blemishes import blemishes
from whatwhere.categories.encoded import Encoded
from whatwhere.categories.learned.training import fit_encoder, fit_pretrained
from whatwhere.categories.lessons import Lesson, prepared
from whatwhere.categories.subspaces import Subspace
from whatwhere.errors import ArgumentError, ImageError, ModelError
from whatwhere.image import ImageLike, Picture
from whatwhere.image.batch import answer_each
from whatwhere.metrics.distances import METRICS
from whatwhere.storage.models import expect, expect_array, storable
from whatwhere.words.bag import BagCodebook
from whatwhere.words.fisher import FisherCodebook
from whatwhere.words.sparse_coding import SparseCodebook
from whatwhere.words.vlad import VladCodebook

Describe: TypeAlias = Callable[[Picture], ArrayLike]
#: A name in `LOOKS`, a function from an (H, W, 3) uint8 array to numbers, or a PyTorch module.
Feature: TypeAlias = str | Callable[[NDArray[np.uint8]], ArrayLike]

_STANDARDISING_PICTURES = 300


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


def _encoding(metric: str, train: Callable, **options: Any) -> Recipe:
    return Recipe(metric, fit=partial(Encoded.fit, partial(train, **options)), argument=True)


LOOKS: dict[str, Recipe] = {
    "colour_histogram": Recipe("chi2", colour_histogram, any_angle=True),
    "colour_moments": Recipe("l2", colour_moments, standardised=True, any_angle=True),
    "colour_layout": Recipe("l2", colour_layout),
    "scalable_colour": Recipe("l1", scalable_colour, any_angle=True),
    "lbp": Recipe("chi2", plain_looks.completed_lbp, any_angle=True),
    "lbp_grid": Recipe("chi2", plain_looks.gridded_lbp),
    "cooccurrence": Recipe("chi2", cooccurrence),
    "haralick": Recipe("l2", plain_looks.haralick_means, standardised=True, any_angle=True),
    "gabor": Recipe("chi2", gabor),
    "leung_malik": Recipe("chi2", leung_malik),
    "textons": Recipe("chi2", textons),
    "haar_wavelets": Recipe("chi2", haar_wavelets),
    "fractal_dimension": Recipe("l2", fractal_dimension),
    "blemishes": Recipe("l2", blemishes, standardised=True, any_angle=True),
    "gist": Recipe("chi2", gist),
    "hog": Recipe("l2", plain_looks.square_hog),
    "felzenszwalb_hog": Recipe("l2", plain_looks.square_felzenszwalb_hog),
    "edge_histogram": Recipe("chi2", edge_histogram),
    "edge_directions": Recipe("chi2", edge_directions),
    "pixels": Recipe("l2", plain_looks.thumbnail),
    "shape_signature": Recipe("l2", shape_signature, any_angle=True),
    "shape_measures": Recipe("l2", plain_looks.shape_ratios, standardised=True, any_angle=True),
    "hu_moments": Recipe("l2", plain_looks.hu_roots, standardised=True, any_angle=True),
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


def register_look(name: str, function: Callable[[NDArray[np.uint8]], ArrayLike], metric: str = "l2") -> None:
    """Name a function of an (H, W, 3) uint8 array, or a module, so that a model that uses it can be saved.

    The file holds only the name: register the function again before loading it.
    """
    is_taken = name in LOOKS and not isinstance(LOOKS[name].describe, _OfPixels)
    if is_taken or not name.isidentifier():
        raise ArgumentError(f"a look needs a name of its own, of letters, digits and _, got {name!r}")
    if not callable(function) or metric not in METRICS:
        raise ArgumentError(f"a look needs a function, and a metric out of {', '.join(METRICS)}")
    LOOKS[name] = Recipe(metric, _OfPixels(as_feature(function)))


def listed(features: Feature | Sequence[Feature]) -> list[Feature]:
    """One feature, several, or their names with commas between, as a list."""
    if isinstance(features, str):
        return [name.strip() for name in features.split(",")]
    return list(features) if isinstance(features, Iterable) and not callable(features) else [features]


def recipe_of(feature: Feature) -> Recipe:
    """Raises `ArgumentError` for an unknown name."""
    if callable(feature):
        return Recipe("l2", fit=lambda lesson: _OfPixels(as_feature(feature)))
    name, colon, _ = str(feature).partition(":")
    if name not in LOOKS or (colon and not LOOKS[name].argument):
        raise ArgumentError(f"{feature!r} is not a feature: choose from {', '.join(LOOKS)}")
    return LOOKS[name]


@storable("look")
@dataclass(frozen=True, eq=False)
class Look:
    """A recipe, and what it has `learned`. Compare its vectors by ``distances(a, b, look.metric)``."""

    name: str
    metric: str
    learned: Any = field(default=None, repr=False)
    mean_and_deviation: NDArray[np.float32] | None = field(default=None, repr=False)
    _describe: Describe = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.learned is None and self.name not in LOOKS:
            raise ModelError(f"the model uses the feature {self.name!r}: give that to register_look first")
        object.__setattr__(self, "_describe", self.learned or LOOKS[self.name].describe)
        expect(callable(self._describe) and self.metric in METRICS, "a look describes, and has a metric")
        if self.mean_and_deviation is not None:
            expect_array(self.mean_and_deviation, np.float32, 2, None)
            expect(self.mean_and_deviation[1].min() > 0, "deviations are positive")

    @classmethod
    def fit(
        cls,
        feature: Feature,
        images: Sequence[ImageLike],
        labels: ArrayLike | None = None,
        seed: int = 0,
        advance: Callable[[], object] = lambda: None,
    ) -> Self:
        """Make a look, from readable `images` where it learns. Only a supervised one needs `labels`."""
        recipe = recipe_of(feature)
        name = getattr(feature, "__name__", type(feature).__name__) if callable(feature) else feature
        if recipe.supervised and labels is None:
            raise ArgumentError(f"{name} learns from labels, and there are none: choose another feature")
        classes = np.unique(np.asarray(labels), return_inverse=True)[1] if recipe.supervised else None
        lesson = Lesson(images, classes, name.partition(":")[2], seed, advance)
        look = cls(name, recipe.metric, recipe.fit and recipe.fit(lesson))
        if not recipe.standardised:
            return look
        vectors = look.matrix(lesson.some(_STANDARDISING_PICTURES))
        mean, deviation = vectors.mean(axis=0), vectors.std(axis=0)
        deviation[deviation <= 1e-4 * abs(mean) + 1e-6] = 1  # Rounding errors are no variation.
        return replace(look, mean_and_deviation=np.stack([mean, deviation]))

    def __call__(self, image: ImageLike) -> NDArray[np.float32]:
        """The picture's vector."""
        vector = np.asarray(self._describe(prepared(image)), np.float32).ravel()
        if self.mean_and_deviation is None:
            return vector
        return (vector - self.mean_and_deviation[0]) / self.mean_and_deviation[1]

    @property
    def holds_function(self) -> bool:
        """Whether it is a caller's function with no registered name, which cannot be saved."""
        return isinstance(self.learned, _OfPixels)

    @property
    def is_self_contained(self) -> bool:
        """Whether it works without a caller's function and without a download."""
        return not isinstance(self._describe, _OfPixels | PretrainedNetwork)

    def each(
        self, images: Sequence[ImageLike], executor: Executor | None = None
    ) -> Iterator[NDArray[np.float32] | ImageError]:
        """Each picture's vector, or why it cannot be read, in order."""
        return answer_each(self, list(images), executor)

    def matrix(self, images: Sequence[ImageLike], executor: Executor | None = None) -> NDArray[np.float32]:
        """A row for each picture. One that cannot be read raises `ImageError`."""
        return matrices([self], images, executor)[0]


def matrices(
    looks: Sequence[Look],
    images: Sequence[ImageLike],
    executor: Executor | None = None,
    advance: Callable[[], object] = lambda: None,
) -> list[NDArray[np.float32]]:
    """Each look's `Look.matrix`, decoding each picture once, after which `advance` is called."""
    found = [np.empty((0, 0), np.float32) for _ in looks]
    for row, vectors in enumerate(answer_each(partial(vectors_of, looks), list(images), executor)):
        if isinstance(vectors, ImageError):
            raise vectors
        if not row:
            found = [np.empty((len(images), len(vector)), np.float32) for vector in vectors]
        for look, matrix, vector in zip(looks, found, vectors, strict=True):
            if len(vector) != matrix.shape[1]:
                lengths = f"{matrix.shape[1]} and {len(vector)}"
                raise ArgumentError(f"{look.name} must give vectors of one length, and gave {lengths}")
            matrix[row] = vector
        advance()
    return found


def vectors_of(looks: Sequence[Look], image: ImageLike) -> list[NDArray[np.float32]]:
    picture = prepared(image)
    return [look(picture) for look in looks]


@dataclass(frozen=True)
class _OfPixels:
    function: Callable[[NDArray[np.uint8]], ArrayLike]

    def __call__(self, picture: Picture) -> NDArray:
        values = np.asarray(self.function(picture.pixels))
        if values.dtype.kind not in "biuf" or not values.size or not np.isfinite(values).all():
            raise ArgumentError(f"a feature must give finite numbers, and {self.function!r} did not")
        return values
