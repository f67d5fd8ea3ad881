"""The members of the ensemble, each a feature with its classifier, and their margins on held-out pictures."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.lookup import Feature, spec_of
from whatwhere.categories.features.scaling import Scaling
from whatwhere.categories.looks import Look, fit_and_describe, matrices
from whatwhere.categories.models.fit import ModelSpec
from whatwhere.categories.models.kernel_ridge import StreamedRidge, fit_ridge
from whatwhere.categories.models.predictors import Kernel, Predictor
from whatwhere.categories.training.dataset import LabelledImages
from whatwhere.categories.training.novelty import NoveltyDetector
from whatwhere.errors import ArgumentError, ModelError
from whatwhere.metrics.distances import FOR_HISTOGRAMS
from whatwhere.progress import advancing
from whatwhere.simd import in_parallel, stream_in_parallel
from whatwhere.storage.models import expect, storable

_BATCH = 500  # pictures. Fixed, so that sums do not depend on the number of threads
_NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


@storable("member")
@dataclass(frozen=True, eq=False)
class Member:
    """A predictor, `machine`, for a `look`'s vectors after `scaling`, and the `weight` of its margins."""

    look: Look
    scaling: Scaling
    machine: Predictor
    weight: float = 1.0

    def __post_init__(self) -> None:
        is_whole = isinstance(self.look, Look) and isinstance(self.scaling, Scaling)
        expect(is_whole and isinstance(self.machine, Predictor), "a member has a look and a machine")
        expect(0 < self.weight < np.inf, "a member's weight is positive")

    def margins(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        if vectors.shape[1] != len(self.scaling.origin):
            lengths = f"{vectors.shape[1]} values, and the model was trained on {len(self.scaling.origin)}"
            raise ModelError(f"{self.look.name} gives {lengths}")
        return self.weight * self.machine(self.scaling(vectors))

    def probe(self) -> NDArray[np.float32]:
        """The margins of a picture of noise. A stored member whose parts do not fit together fails here."""
        with np.errstate(all="ignore"):
            is_runnable = self.look.is_self_contained
            return self.margins(
                (self.look(_NOISE) if is_runnable else np.zeros_like(self.scaling.origin))[None]
            )


class FittedMember(NamedTuple):
    """A trained member, its scaled `rows` of the sample, and their margins when they were `held_out`."""

    member: Member
    rows: NDArray[np.float32]
    held_out: NDArray[np.float32]
    novelty: NoveltyDetector | None = None


@dataclass(frozen=True)
class EnsembleTrainer:
    """Trains members on one set. `advance` is called for each picture described, and each step of a fit.

    Members are trained one after another, each in parallel within itself, so no job delays an interrupt for
    long.
    """

    pictures: LabelledImages
    seed: int
    executor: Executor | None
    advance: Callable[[], object]

    def candidates(self, features: Sequence[Feature], models: Sequence[ModelSpec]) -> list[FittedMember]:
        """One for each feature, trained on the sample."""
        sample, labels = self.pictures.sample, self.pictures.labels
        looks, vectors = fit_and_describe(features, sample, labels, self.seed, self.executor, self.advance)
        # Popping frees each look's vectors once they are scaled.
        found = (self._candidate(*each, vectors.pop(0)) for each in zip(features, looks, models, strict=True))
        return list(advancing(found, self.advance))

    def on_all_pictures(
        self, candidates: Sequence[FittedMember], kernels: Sequence[str]
    ) -> list[FittedMember]:
        """Fit the ridge regressions again on all pictures, in batches, with the sample as their basis."""
        pictures, members = self.pictures, [each.member for each in candidates]
        sums = [
            StreamedRidge(Kernel.fit(kernel, each.rows), each.rows, pictures.labels, pictures.counts)
            for each, kernel in zip(candidates, kernels, strict=True)
        ]

        def add(batch: slice) -> None:
            looks, labels = [each.look for each in members], pictures.rest_labels[batch]
            vectors = matrices(looks, pictures.rest[batch], self.executor, self.advance)
            in_parallel(lambda at: sums[at].add(members[at].scaling(vectors[at]), labels), range(len(sums)))

        for start in range(0, len(pictures.rest), _BATCH):
            add(slice(start, start + _BATCH))
        finished = advancing(map(StreamedRidge.finish, sums), self.advance)
        return [
            each._replace(member=replace(each.member, machine=machine), held_out=held_out)
            for each, (machine, held_out) in zip(candidates, finished, strict=True)
        ]

    def _candidate(self, feature: Feature, look: Look, model: ModelSpec, vectors: NDArray) -> FittedMember:
        if (model.needs_histograms or look.metric in FOR_HISTOGRAMS) and vectors.min() < 0:
            raise ArgumentError(f"{look.name} has negative values, so it cannot be compared as a histogram")
        labels, scaling = self.pictures.labels, model.scale(vectors)
        rows = scaling(vectors).astype(np.float16).astype(np.float32)  # as a predictor stores them
        if model.ridge_kernel:
            machine, held_out = fit_ridge(Kernel.fit(model.ridge_kernel, rows), rows, labels)
        else:
            machine = model.fit(rows, labels)
        folds, groups = self.pictures.held_out_folds(), self.pictures.groups
        if spec_of(feature).refit_per_fold:
            held_out = self._joined(self._refitted_margins(feature, model, out) for out in folds)
        elif not model.ridge_kernel or groups is not None:
            held_out = self._joined(stream_in_parallel(partial(_held_out, model, rows, labels), folds))
        novelty = None
        if look.needs_weights and folds:
            novelty = NoveltyDetector.fit(look, vectors, np.arange(len(rows)) if groups is None else groups)
        return FittedMember(Member(look, scaling, machine), rows, held_out, novelty)

    def _refitted_margins(self, feature: Feature, model: ModelSpec, out: NDArray[np.bool_]) -> NDArray:
        """A fold's margins, from a feature that was fitted without that fold's pictures."""
        sample, labels = self.pictures.sample, self.pictures.labels
        others = [sample[at] for at in np.flatnonzero(~out)]
        look = Look.fit(feature, others, labels[~out], self.seed, self.advance)
        (vectors,) = matrices([look], sample, self.executor, self.advance)
        return _held_out(model, model.scale(vectors[~out])(vectors), labels, out)

    def _joined(self, margins_by_fold: Iterable[NDArray]) -> NDArray[np.float32]:
        held_out = np.zeros((len(self.pictures.sample), len(self.pictures.classes)), np.float32)
        for out, margins in zip(self.pictures.held_out_folds(), margins_by_fold, strict=True):
            held_out[out] = margins
            self.advance()
        return held_out


def _held_out(model: ModelSpec, rows: NDArray, labels: NDArray, out: NDArray[np.bool_]) -> NDArray:
    return model.fit(rows[~out], labels[~out])(rows[out])
