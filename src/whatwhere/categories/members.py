"""The members of a fusion, each a look with its classifier, and their margins on unseen pictures."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.learners import Learner
from whatwhere.categories.looks import Feature, Look, matrices, recipe_of
from whatwhere.categories.machines import Kernel, Machine
from whatwhere.categories.ridge import StreamedRidge, fit_ridge
from whatwhere.categories.scaling import Scaling
from whatwhere.categories.training_set import TrainingSet
from whatwhere.errors import ArgumentError, ModelError
from whatwhere.metrics.distances import FOR_HISTOGRAMS
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect, storable

_BATCH = 500  # pictures. Fixed, so that sums do not depend on the number of threads
_NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


@storable("member")
@dataclass(frozen=True, eq=False)
class Member:
    """A `machine` for a `look`'s vectors after their `scaling`, and the `weight` of its margins."""

    look: Look
    scaling: Scaling
    machine: Machine
    weight: float = 1.0

    def __post_init__(self) -> None:
        is_whole = isinstance(self.look, Look) and isinstance(self.scaling, Scaling)
        expect(is_whole and isinstance(self.machine, Machine), "a member has a look and a machine")
        expect(0 < self.weight < np.inf, "a member's weight is positive")

    def margins(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        if vectors.shape[1] != len(self.scaling.origin):
            lengths = f"{vectors.shape[1]} values, and the model was trained on {len(self.scaling.origin)}"
            raise ModelError(f"{self.look.name} gives {lengths}")
        return self.weight * self.machine(self.scaling(vectors))

    def trial(self) -> NDArray[np.float32]:
        """The margins of a made-up picture. A stored member whose parts do not fit together fails here."""
        with np.errstate(all="ignore"):
            is_runnable = self.look.is_self_contained
            return self.margins(
                (self.look(_NOISE) if is_runnable else np.zeros_like(self.scaling.origin))[None]
            )


class Candidate(NamedTuple):
    """A trained member, its scaled `rows` of the sample, and their margins when they were `held_out`."""

    member: Member
    rows: NDArray[np.float32]
    held_out: NDArray[np.float32]


@dataclass(frozen=True)
class Trainer:
    """Trains members on one set. `advance` is called for each picture described or step trained."""

    pictures: TrainingSet
    seed: int
    executor: Executor | None
    advance: Callable[[], object]

    def candidates(self, features: Sequence[Feature], learners: Sequence[Learner]) -> list[Candidate]:
        """One for each feature, trained on the sample."""
        sample, labels = self.pictures.sample, self.pictures.labels
        looks = [Look.fit(feature, sample, labels, self.seed, self.advance) for feature in features]
        vectors = matrices(looks, sample, self.executor, self.advance)
        found = in_parallel(
            lambda parts: self._candidate(*parts), list(zip(looks, learners, vectors, strict=True))
        )
        return [
            each._replace(held_out=self._with_fresh_looks(feature, learner))
            if recipe_of(feature).refitted
            else each
            for each, feature, learner in zip(found, features, learners, strict=True)
        ]

    def on_all_pictures(self, candidates: Sequence[Candidate], kernels: Sequence[str]) -> list[Candidate]:
        """Train ridge regressions again, with the sample as their basis and the rest streaming past."""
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
        return [
            Candidate(replace(each.member, machine=machine), each.rows, held_out)
            for each, (machine, held_out) in zip(candidates, map(StreamedRidge.finish, sums), strict=True)
        ]

    def _candidate(self, look: Look, learner: Learner, vectors: NDArray) -> Candidate:
        if (learner.needs_histograms or look.metric in FOR_HISTOGRAMS) and vectors.min() < 0:
            raise ArgumentError(f"{look.name} has negative values, so it cannot be compared as a histogram")
        labels, scaling = self.pictures.labels, learner.scale(vectors)
        rows = scaling(vectors).astype(np.float16).astype(np.float32)  # as a machine stores them
        if learner.ridge_kernel:
            machine, held_out = fit_ridge(Kernel.fit(learner.ridge_kernel, rows), rows, labels)
        else:
            machine = learner.fit(rows, labels)
            held_out = self._by_folds(lambda out: learner.fit(rows[~out], labels[~out])(rows[out]))
        return Candidate(Member(look, scaling, machine), rows, held_out)

    def _with_fresh_looks(self, feature: Feature, learner: Learner) -> NDArray[np.float32]:
        """Held-out margins from looks that were fitted without those pictures and their labels."""
        sample, labels = self.pictures.sample, self.pictures.labels

        def margins(out: NDArray[np.bool_]) -> NDArray:
            others = [sample[at] for at in np.flatnonzero(~out)]
            look = Look.fit(feature, others, labels[~out], self.seed, self.advance)
            vectors = look.matrix(sample, self.executor)
            rows = learner.scale(vectors[~out])(vectors)
            return learner.fit(rows[~out], labels[~out])(rows[out])

        return self._by_folds(margins)

    def _by_folds(self, margins: Callable[[NDArray[np.bool_]], NDArray]) -> NDArray[np.float32]:
        held_out = np.zeros((len(self.pictures.sample), len(self.pictures.classes)), np.float32)
        for out in self.pictures.held_out_folds():
            held_out[out] = margins(out)
        return held_out
