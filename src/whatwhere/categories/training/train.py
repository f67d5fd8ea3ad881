"""Training a classifier: try each feature, fuse those that help, and cross-validate that whole choice."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.fitting import fitting_steps
from whatwhere.categories.features.lookup import Feature, spec_of
from whatwhere.categories.models.fit import model_spec
from whatwhere.categories.training import dataset
from whatwhere.categories.training.dataset import FOLDS, LabelledImages
from whatwhere.categories.training.ensemble import EnsembleTrainer, FittedMember, Member
from whatwhere.categories.training.late_fusion import Fusion, HeldOutMargins
from whatwhere.categories.training.novelty import NoveltyDetector
from whatwhere.categories.training.report import TrainingReport
from whatwhere.errors import ArgumentError
from whatwhere.learning.blas import serial_blas
from whatwhere.metrics.distances import FOR_HISTOGRAMS

Priors: TypeAlias = Literal["equal", "counted"] | Mapping[str, float]

DEFAULT_FEATURES = (
    "dinov2-small",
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
_MIN_SPREAD = 1e-3  # Less is the rounding error of a feature that sees no difference.
_QUANTILES = np.linspace(0, 1, 201)


class Trained(NamedTuple):
    """The parts of a `Classifier` after its labels."""

    members: tuple[Member, ...]
    bias: NDArray[np.float32]
    familiarities: NDArray[np.float32]
    report: TrainingReport
    novelty: NoveltyDetector | None


def train(
    trainer: EnsembleTrainer, features: Sequence[Feature] | None, classifier: str, is_neural: bool
) -> Trained:
    """Fuse all the `features`, or with None choose among the default ones."""
    pictures = trainer.pictures
    tried = features or _default_features(classifier, pictures.has_colour, is_neural)
    specs = [spec_of(feature) for feature in tried]
    models = [model_spec(classifier, spec.metric, trainer.seed) for spec in specs]
    rotation_invariant = np.array([spec.rotation_invariant for spec in specs])
    pretrained = np.array([spec.needs_weights for spec in specs])

    def decide(validation: HeldOutMargins) -> Fusion:
        return (
            validation.fuse(np.ones(len(tried), bool))
            if features
            else validation.choose(rotation_invariant, pretrained)
        )

    with serial_blas():
        candidates = trainer.candidates(tried, models)
        validation, units = _held_out_margins(candidates, pictures, classifier)
        alone = [validation.accuracy(margins) for margins in validation.margins if len(margins)]
        fusion, learned_from = decide(validation), len(pictures.sample)
        chosen = fusion.weights > 0
        # The network tells strangers even where other features tell the classes apart better.
        novelty = next((each.novelty for each in candidates if each.novelty), None)
        if novelty and fusion.expects_rotation:
            novelty = novelty.allowing_rotation(pictures.sample)
        if pictures.rest and classifier == "ridge":
            kernels = [models[at].ridge_kernel or "" for at in np.flatnonzero(chosen)]
            better = trainer.on_all_pictures([candidates[at] for at in np.flatnonzero(chosen)], kernels)
            for at, candidate in zip(np.flatnonzero(chosen), better, strict=True):
                needs_folds = specs[at].refit_per_fold or pictures.groups is not None
                held_out = (candidates[at] if needs_folds else candidate).held_out
                candidates[at] = candidate._replace(held_out=held_out)
            validation, units = _held_out_margins(candidates, pictures, classifier)
            fusion, learned_from = validation.fuse(chosen), learned_from + len(pictures.rest)
        elif pictures.rest:
            note = f"{classifier} learns from {learned_from:,} of the pictures. The default learns from all."
            logging.getLogger(__name__).warning(note)
        logits = _cross_validated(validation, trainer, decide)

    names = _distinct([each.member.look.name for each in candidates])
    is_right = logits.argmax(axis=1) == validation.labels
    report = TrainingReport(
        _ranked(np.array(names)[chosen].tolist(), fusion.weights[chosen] / fusion.weights.sum()),
        classifier,
        validation.accuracy(logits) if len(logits) else None,
        _ranked(names, alone),
        {
            pictures.classes[at]: float(is_right[validation.labels == at].mean())
            for at in np.unique(validation.labels)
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
    of_known = (fusion(validation.margins) - fusion.bias).max(axis=1)
    if novelty:
        novelty = novelty.weighed_against(of_known)
        of_known = of_known - novelty.weight * novelty.held_out[pictures.folds >= 0]
    # Weibull's quantiles are the ones that the stated share of new pictures falls below.
    familiarities = np.quantile(of_known, _QUANTILES, method="weibull") if len(logits) else np.empty(0)
    return Trained(members, fusion.bias.astype(np.float32), familiarities.astype(np.float32), report, novelty)


def max_steps(
    pictures: int, features: Sequence[Feature] | None, classifier: str, is_neural: bool, is_grouped: bool
) -> int:
    """The steps of progress in reading so many pictures and in `train`, if nothing is left out."""
    sample, is_ridge = min(pictures, dataset.SAMPLE), classifier == "ridge"
    steps = pictures + (pictures if is_ridge else sample) + FOLDS
    for feature in features or _default_features(classifier, True, is_neural):
        fitting = fitting_steps(feature, sample)
        a_fold = fitting + sample + 1 if spec_of(feature).refit_per_fold else int(is_grouped or not is_ridge)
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


def _default_features(classifier: str, has_colour: bool, is_neural: bool) -> list[Feature]:
    def suits(name: str) -> bool:
        if spec_of(name).needs_weights and not is_neural:
            return False
        metric = spec_of(name).metric
        return metric in FOR_HISTOGRAMS or not model_spec(classifier, metric, 0).needs_histograms

    return [name for name in DEFAULT_FEATURES if suits(name) and (has_colour or name != "fisher:colour")]


def _held_out_margins(
    candidates: Sequence[FittedMember], pictures: LabelledImages, classifier: str
) -> tuple[HeldOutMargins, NDArray]:
    """Each feature's margins divided by their mean spread, so that one prior suits all weights, and those
    spreads.
    """
    is_validated = pictures.folds >= 0
    margins = np.array([each.held_out[is_validated] for each in candidates])
    # Ridge gives all wrong classes about the same margin. Others are measured against the runner-up.
    other = 0 if classifier == "ridge" else -2
    spreads = (margins.max(axis=2) - np.partition(margins, other, axis=2)[..., other]).sum(axis=1) / max(
        is_validated.sum(), 1
    )
    units = np.maximum(spreads, _MIN_SPREAD)
    return HeldOutMargins(
        margins / units[:, None, None], pictures.labels[is_validated], pictures.counts
    ), units


def _cross_validated(
    validation: HeldOutMargins, trainer: EnsembleTrainer, decide: Callable[[HeldOutMargins], Fusion]
) -> NDArray:
    pictures = trainer.pictures
    logits = np.zeros(validation.margins.shape[1:])
    for fold in pictures.held_out_folds():
        out = fold[pictures.folds >= 0]
        logits[out] = decide(validation.of(~out))(validation.margins[:, out])
        trainer.advance()
    return logits


def _distinct(names: list[str]) -> list[str]:
    """Two functions may have one name."""
    return [f"{name} {at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]


def _ranked(names: list[str], values: Sequence[float] | NDArray) -> dict[str, float]:
    return dict(sorted(zip(names, map(float, values), strict=False), key=lambda pair: -pair[1]))
