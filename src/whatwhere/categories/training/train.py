"""Training a classifier: try each feature, fuse those that help, and cross-validate that whole choice."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.fitting import fitting_steps
from whatwhere.categories.features.lookup import Feature, spec_of
from whatwhere.categories.models.fit import learner_for
from whatwhere.categories.training import dataset
from whatwhere.categories.training.dataset import FOLDS, TrainingSet
from whatwhere.categories.training.ensemble import Candidate, Member, Trainer
from whatwhere.categories.training.late_fusion import Evidence, Fusion
from whatwhere.categories.training.report import TrainingReport
from whatwhere.errors import ArgumentError
from whatwhere.learning.blas import serial_blas
from whatwhere.metrics.distances import FOR_HISTOGRAMS

Priors: TypeAlias = Literal["equal", "counted"] | Mapping[str, float]

DEFAULT_FEATURES = (
    "fisher",
    "fisher:colour",
    "gist",
    "felzenszwalb_hog",
    "lbp_grid",
    "lbp",
    "haralick",
    "blemishes",
    "colour_histogram",
    "shape_signature",
)
_LEAST_SPREAD = 1e-3  # Less is the rounding error of a look that sees no difference.
_QUANTILES = np.linspace(0, 1, 201)


class Trained(NamedTuple):
    """The parts of a `Classifier` after its labels."""

    members: tuple[Member, ...]
    bias: NDArray[np.float32]
    familiarities: NDArray[np.float32]
    report: TrainingReport


def train(trainer: Trainer, features: Sequence[Feature] | None, classifier: str) -> Trained:
    """Fuse all the `features`, or with None choose among the default ones."""
    pictures = trainer.pictures
    tried = features or _default_features(classifier, pictures.has_colour)
    specs = [spec_of(feature) for feature in tried]
    learners = [learner_for(classifier, spec.metric, trainer.seed) for spec in specs]
    rotation_invariant = np.array([spec.rotation_invariant for spec in specs])

    def decide(evidence: Evidence) -> Fusion:
        return evidence.fuse(np.ones(len(tried), bool)) if features else evidence.choose(rotation_invariant)

    with serial_blas():
        candidates = trainer.candidates(tried, learners)
        evidence, units = _evidence(candidates, pictures, classifier)
        alone = [evidence.accuracy(margins) for margins in evidence.margins if len(margins)]
        fusion, learned_from = decide(evidence), len(pictures.sample)
        chosen = fusion.weights > 0
        if pictures.rest and classifier == "ridge":
            kernels = [learners[at].ridge_kernel or "" for at in np.flatnonzero(chosen)]
            better = trainer.on_all_pictures([candidates[at] for at in np.flatnonzero(chosen)], kernels)
            for at, candidate in zip(np.flatnonzero(chosen), better, strict=True):
                held_out = (candidates[at] if specs[at].refit_per_fold else candidate).held_out
                candidates[at] = candidate._replace(held_out=held_out)
            evidence, units = _evidence(candidates, pictures, classifier)
            fusion, learned_from = evidence.fuse(chosen), learned_from + len(pictures.rest)
        elif pictures.rest:
            note = f"{classifier} learns from {learned_from:,} of the pictures. The default learns from all."
            logging.getLogger(__name__).warning(note)
        logits = _cross_validated(evidence, trainer, decide)

    names = _distinct([each.member.look.name for each in candidates])
    is_right = logits.argmax(axis=1) == evidence.labels
    report = TrainingReport(
        _ranked(np.array(names)[chosen].tolist(), fusion.weights[chosen] / fusion.weights.sum()),
        classifier,
        evidence.accuracy(logits) if len(logits) else None,
        _ranked(names, alone),
        {
            pictures.classes[at]: float(is_right[evidence.labels == at].mean())
            for at in np.unique(evidence.labels)
        },
        learned_from,
        len(logits),
        pictures.duplicates,
        pictures.unreadable,
    )
    members = tuple(
        replace(candidates[at].member, weight=float(fusion.weights[at] / units[at]))
        for at in np.flatnonzero(chosen)
    )
    best_margins = (fusion(evidence.margins) - fusion.bias).max(axis=1)
    familiarities = np.quantile(best_margins, _QUANTILES) if len(logits) else np.empty(0)
    return Trained(members, fusion.bias.astype(np.float32), familiarities.astype(np.float32), report)


def most_steps(pictures: int, features: Sequence[Feature] | None, classifier: str) -> int:
    """How often reading so many pictures and `train` advance, if no picture or feature is left out."""
    sample, is_ridge = min(pictures, dataset.SAMPLE), classifier == "ridge"
    steps = pictures + (pictures if is_ridge else sample) + FOLDS
    for feature in features or DEFAULT_FEATURES:
        fitting = fitting_steps(feature, sample)
        a_fold = fitting + sample + 1 if spec_of(feature).refit_per_fold else int(not is_ridge)
        steps += fitting + 1 + FOLDS * a_fold + (is_ridge and pictures > sample)
    return steps


def log_priors(priors: Priors, names: Sequence[str]) -> NDArray[np.float32]:
    """For each class in order of name, given the label of every picture."""
    classes = sorted(set(names))
    if isinstance(priors, Mapping):
        given = {str(label): share for label, share in priors.items()}
        shares = np.array([given.get(label, 0) for label in classes], float)
        if len(given) != len(classes) or not ((shares > 0) & (shares < np.inf)).all():
            raise ArgumentError(f"priors need a positive number for each of {', '.join(classes)}")
    elif priors in ("equal", "counted"):
        shares = np.unique(np.array(names, object), return_counts=True)[1] ** (priors == "counted")
    else:
        raise ArgumentError(f"priors must be 'equal', 'counted' or a number for each class, got {priors!r}")
    return np.log(shares / shares.mean()).astype(np.float32)


def _default_features(classifier: str, has_colour: bool) -> list[Feature]:
    def suits(name: str) -> bool:
        metric = spec_of(name).metric
        return metric in FOR_HISTOGRAMS or not learner_for(classifier, metric, 0).needs_histograms

    return [name for name in DEFAULT_FEATURES if suits(name) and (has_colour or name != "fisher:colour")]


def _evidence(
    candidates: Sequence[Candidate], pictures: TrainingSet, classifier: str
) -> tuple[Evidence, NDArray]:
    """With each look's margins in units of their usual spread, so that one prior suits all weights."""
    is_validated = pictures.folds >= 0
    margins = np.array([each.held_out[is_validated] for each in candidates])
    # Ridge gives all wrong classes about the same margin. In others, only the runner-up says what matters.
    rival = 0 if classifier == "ridge" else -2
    spreads = (margins.max(axis=2) - np.partition(margins, rival, axis=2)[..., rival]).sum(axis=1) / max(
        is_validated.sum(), 1
    )
    units = np.maximum(spreads, _LEAST_SPREAD)
    return Evidence(margins / units[:, None, None], pictures.labels[is_validated], pictures.counts), units


def _cross_validated(evidence: Evidence, trainer: Trainer, decide: Callable[[Evidence], Fusion]) -> NDArray:
    pictures = trainer.pictures
    logits = np.zeros(evidence.margins.shape[1:])
    for fold in pictures.held_out_folds():
        out = fold[pictures.folds >= 0]
        logits[out] = decide(evidence.of(~out))(evidence.margins[:, out])
        trainer.advance()
    return logits


def _distinct(names: list[str]) -> list[str]:
    """Two functions may have one name."""
    return [f"{name} {at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]


def _ranked(names: list[str], values: Sequence[float] | NDArray) -> dict[str, float]:
    return dict(sorted(zip(names, map(float, values), strict=False), key=lambda pair: -pair[1]))
