"""`Classifier` fuses one classifier for each feature. ``docs/training/classifiers.md`` is its guide."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.categories.features.lookup import Feature, listed, spec_of
from whatwhere.categories.features.subspaces import Subspace
from whatwhere.categories.looks import Look, matrices, vectors_of
from whatwhere.categories.models.fit import model_spec
from whatwhere.categories.training import train
from whatwhere.categories.training.dataset import ClassPictures, LabelledImages, group_names, labelled
from whatwhere.categories.training.ensemble import EnsembleTrainer, Member
from whatwhere.categories.training.late_fusion import log_softmax
from whatwhere.categories.training.novelty import NoveltyDetector
from whatwhere.categories.training.report import TrainingReport
from whatwhere.datasets.fingerprints import Fingerprints, expect_fingerprints
from whatwhere.errors import ArgumentError, ImageError, ModelError
from whatwhere.image import ImageLike, list_images
from whatwhere.image.answers import Batch
from whatwhere.image.batch import answer_each
from whatwhere.neural import ensure_weights
from whatwhere.neural.choice import check_choice, choose_networks
from whatwhere.progress import ProgressTracker
from whatwhere.results import Prediction, Progress
from whatwhere.simd import stream_in_parallel
from whatwhere.storage.models import Saveable, expect, expect_array, storable
from whatwhere.validation import check_seed

#: The label of a rejected picture.
STRANGER = "(stranger)"
#: What training says that it goes on with, when the weights are missing.
CLASSICAL = "the classical features"

_BATCH = 256  # pictures whose vectors are held at a time


@storable("classifier")
@dataclass(frozen=True, eq=False)
class Classifier(Saveable):
    """Says which of some classes a picture shows. `train` makes one, and `whatwhere.load` opens one.

    Attributes
    ----------
    labels : tuple of str
        The classes, in order of name.
    report : TrainingReport
        What training chose, and its cross-validated accuracy.
    """

    labels: tuple[str, ...]
    members: tuple[Member, ...] = field(repr=False)
    bias: NDArray[np.float32] = field(repr=False)
    familiarities: NDArray[np.float32] = field(repr=False)  # quantiles over the held-out pictures
    report: TrainingReport
    novelty: NoveltyDetector | None = field(default=None, repr=False)
    fingerprints: Fingerprints = field(default=None, repr=False)

    def __post_init__(self) -> None:
        expect(all(isinstance(label, str) for label in self.labels), "labels are text")
        expect(isinstance(self.labels, tuple) and len(set(self.labels)) == len(self.labels), "labels differ")
        expect_array(self.bias, np.float32, len(self.labels))
        expect_array(self.familiarities, np.float32, None)
        expect(self.members and all(isinstance(each, Member) for each in self.members), "there are members")
        for margins in map(Member.probe, self.members):
            expect(
                margins.shape == (1, len(self.labels)) and np.isfinite(margins).all(),
                "each class has a margin",
            )
        expect(isinstance(self.report, TrainingReport), "there is a report")
        expect(isinstance(self.novelty, NoveltyDetector | None), "novelty has a detector")
        expect_fingerprints(self.fingerprints)

    @classmethod
    def train(
        cls,
        pictures: ClassPictures,
        labels: Iterable[object] | None = None,
        *,
        features: Feature | Sequence[Feature] | None = None,
        classifier: str | None = None,
        priors: train.Priors = "equal",
        groups: Iterable[object] | None = None,
        neural: bool | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
        seed: int = 0,
    ) -> Self:
        """Learn the classes. A picture that cannot be read is left out, with a warning.

        Parameters
        ----------
        pictures : folder, or list of images
            A folder has a subfolder for each class, or a table: see `whatwhere.datasets.read_classes`.
        labels : list, optional
            The class of each image in a list.
        features : name, function, or list of them, optional
            They are all fused, with weights found by validation. The default also chooses which.
            A function maps an (H, W, 3) uint8 array to a fixed number of values. A PyTorch module is one too.
        classifier : str, optional
            Such as ``"nearest"``, ``"svm:rbf"`` or ``"gaussian"``. The default is ``"ridge"``.
        priors : "equal", "counted" or dict
            How common each class will be: all alike, as among the pictures, or as given.
        groups : list, optional
            The source of each image in a list, such as its video. Validation holds out whole groups.
            If a class lies in only one, the report has no accuracy.
        neural : bool, optional
            Whether the default features include a pretrained network's. By default they do, unless its
            weights cannot be had or ``WHATWHERE_NEURAL=0``.
        executor : concurrent.futures.Executor, optional
            Where pictures are described, if not on whatwhere's threads.
        progress : callable, optional
            Is told ``(done, total)``.
        seed : int
        """
        given, classifier = _feature_list(features), classifier or "ridge"
        check_seed(seed)
        model_spec(classifier, "l2", seed)  # refuses an unknown name before any work
        images, names = labelled(pictures, labels)
        log_priors = train.log_priors(priors, names)
        sources = group_names(groups, pictures, len(images))
        is_neural = _uses_network(check_choice(neural), given)
        most = train.max_steps(len(images), given, classifier, is_neural, sources is not None)
        steps = ProgressTracker(progress, most)
        read = LabelledImages.read(images, names, sources, seed, executor, steps.advance)
        trained = train.train(
            EnsembleTrainer(read, seed, executor, steps.advance), given, classifier, is_neural
        )
        steps.finish()
        report = trained.report
        if sources is not None and read.groups is None:  # Figures from within a group would be too high.
            report = replace(report, accuracy=None, candidates={}, classes={}, validated=0)
        return cls(
            read.classes,
            trained.members,
            trained.bias + log_priors,
            trained.familiarities,
            report,
            trained.novelty,
            read.fingerprints,
        )

    def classify(self, image: ImageLike, *, reject: float = 0) -> Prediction:
        """The likeliest class, with the probability of each.

        With `reject` above 0, a picture that resembles no class gets the label ``"(stranger)"`` and the
        score 0. `reject` is the share of pictures of the known classes that may meet this fate, such as 0.05.
        """
        limit = self._rejection_limit(reject)
        return self._predict(limit, vectors_of(self._looks(), image))

    def classify_many(
        self, images: ClassPictures, *, reject: float = 0, executor: Executor | None = None
    ) -> Batch[Prediction]:
        """`classify` a list or a folder, in order. A picture that cannot be read yields its error."""
        limit = self._rejection_limit(reject)
        if isinstance(images, str | os.PathLike):
            images = [found.path for found in list_images(images)]
        # Only the looks travel to an executor's workers, since they are far smaller than the predictors.
        described = answer_each(partial(vectors_of, self._looks()), list(images), executor)
        predictions = stream_in_parallel(
            lambda each: each if isinstance(each, ImageError) else self._predict(limit, each), described
        )
        return Batch(described.images, predictions)

    def probabilities(self, images: Sequence[ImageLike]) -> NDArray[np.float64]:
        """A row for each image, and a column for each of the `labels`. One that cannot be read raises."""
        looks, chances = self._looks(), np.empty((len(images), len(self.labels)))
        for start in range(0, len(images), _BATCH):
            chances[start : start + _BATCH] = self._score(matrices(looks, images[start : start + _BATCH]))[0]
        return chances

    def draw_bases(self) -> dict[str, Image.Image]:
        """A sheet of the basis pictures of each subspace in the model: eigenfaces or Fisherfaces."""
        looks = (member.look for member in self.members)
        return {look.name: look.learned.draw() for look in looks if isinstance(look.learned, Subspace)}

    def save(self, path: str | os.PathLike) -> None:
        """Write the model to one file, whole or not at all. `whatwhere.load` reads it."""
        for member in self.members:
            if member.look.holds_function:
                raise ModelError(
                    f"{member.look.name}: a function cannot be saved: name it with register_look, "
                    "and train with that name"
                )
        super().save(path)

    def _looks(self) -> list[Look]:
        """Those of the members, and then that of the novelty detector unless a member has it too."""
        looks = [member.look for member in self.members]
        if self.novelty:
            ensure_weights()  # so that their absence is reported before any picture is read
            if not any(look.needs_weights for look in looks):
                looks.append(self.novelty.look)
        return looks

    def _score(self, vectors: list[NDArray[np.float32]]) -> tuple[NDArray, NDArray]:
        """From a matrix for each look: the probabilities, and the familiarities.

        A familiarity is the best margin, less what the distance from the training pictures costs.
        """
        pairs = zip(self.members, vectors, strict=False)
        margins = np.sum([member.margins(rows) for member, rows in pairs], axis=0, dtype=float)
        chances, familiarities = np.exp(log_softmax(margins + self.bias)), margins.max(axis=1)
        if self.novelty:
            at = next((at for at, member in enumerate(self.members) if member.look.needs_weights), -1)
            nearest = self.novelty(vectors[at])
            trust = self.novelty.trust(nearest)[:, None]
            chances = trust * chances + (1 - trust) / len(self.labels)
            familiarities -= self.novelty.weight * nearest
        return chances, familiarities

    def _predict(self, limit: float, vectors: list[NDArray[np.float32]]) -> Prediction:
        (chances,), (familiarity,) = self._score([vector[None] for vector in vectors])
        scores = {self.labels[at]: float(chances[at]) for at in np.argsort(-chances, kind="stable")}
        label, score = next(iter(scores.items())) if familiarity >= limit else (STRANGER, 0.0)
        return Prediction(label, score, scores)

    def _rejection_limit(self, reject: float) -> float:
        """The least familiarity of a known picture."""
        if not (isinstance(reject, Real) and 0 <= reject < 1):
            raise ArgumentError(f"reject must be a share from 0 to below 1, got {reject!r}")
        if not reject:
            return -np.inf
        if not len(self.familiarities):
            raise ModelError("rejecting strangers needs a model trained on two pictures a class or more")
        return float(np.quantile(self.familiarities, reject))


def _uses_network(choice: bool | None, features: list[Feature] | None) -> bool:
    """If this is True, the weights are there."""
    if features is None:
        return choose_networks(choice, CLASSICAL)
    named = [feature for feature in features if spec_of(feature).needs_weights]
    if named and choice is False:
        raise ArgumentError(f"{named[0]} is a network, and networks are turned off: choose other features")
    return bool(named) and choose_networks(True, "")


def _feature_list(features: Feature | Sequence[Feature] | None) -> list[Feature] | None:
    if features is None:
        return None
    given = listed(features)
    if not given:
        raise ArgumentError("features is empty: name one or more, or leave the choice to training")
    for feature in given:
        spec_of(feature)  # refuses an unknown name before any work
    return [each for at, each in enumerate(given) if each not in given[:at]]
