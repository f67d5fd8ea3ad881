"""Naming a region of a photo by its appearance, and scoring that name."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry import transform_points
from whatwhere.geometry.points import box_of
from whatwhere.image import Picture
from whatwhere.image.resample.mipmap import channels_of
from whatwhere.keypoints.describe.sift import mirrored_sift
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import QueryView
from whatwhere.lazy import cached_property
from whatwhere.metrics.iou import box_iou
from whatwhere.recognition.cell_grids import GRID_CELLS, GridMatcher, describe, size_for, uniformity
from whatwhere.recognition.embedding import ViewAppearance
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.shortlist import match_exhaustive, poses_of
from whatwhere.recognition.template_correlation import TemplatePeaks
from whatwhere.recognition.verifiers.contradiction import check_contradictions, contradicted
from whatwhere.simd import in_parallel
from whatwhere.verification.colour import view_colours
from whatwhere.verification.comparison import compare
from whatwhere.verification.contradiction import Contradiction
from whatwhere.verification.refine import verify
from whatwhere.verification.score import SCORE_THRESHOLD, max_score_for_size
from whatwhere.verification.symmetric_comparison import MIRROR_RATIO

_UNRELATED = 0.2  # the similarity that an unrelated reference reaches
_SAME_KIND = (
    0.26  # and another thing of the same kind. It stands in for the labels that a tiny catalog lacks.
)
_MIN_OTHER_LABELS = 3
_MAX_MARGIN = 0.12
_MAX_SCORE = 0.98  # Appearance cannot rule out another thing that looks the same.
_SAME_PEAK = 0.45  # the IoU with a region from which a peak may give its box
_MIN_MIRROR_AREA = 0.04  # of the photo, for the coarse view to hold enough of an object's keypoints
_MIN_MIRROR_INLIERS = 12
_USUAL_BLANKNESS = 0.15
_USUAL_CROWDING = 0.23
_USUAL_COMPANY = 3  # So many regions are plausible in many a photo.


class AppearanceEvidence(NamedTuple):
    """The measures of a region. Those of the reference say how high a similarity chance gives it."""

    similarity: float  # to the best reference
    margin: float  # over the best reference of another label, capped
    crowding: float  # the mean similarity of the next five labels
    uniformity: float  # the squared length of the reference's mean cell. A uniform thing resembles much.
    blankness: float  # the share of the reference that is one even tone, beyond what any picture has
    texture: float  # the log of the reference's keypoints, from 0 at 200. A rich one resembles little.
    is_cut_out: float  # 1 if the reference has no background. Its cells then differ from those in any photo.
    kinship: (
        float  # the crowding of a rectangular picture. Among paintings or facades, one always looks alike.
    )
    has_keypoints: float  # 1 if the likeliest keypoint pose in the photo, though too weak, has this label too
    company: float = 0  # the log of how many other regions are plausible, as on a shelf of known things

    @property
    def log_odds(self) -> float:
        return BIAS + sum(weight * value for weight, value in zip(WEIGHTS, self, strict=True))

    @property
    def score(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))

    @property
    def weakest(self) -> str:
        return (
            "looks like another object too"
            if self.margin < 0.03 < self.similarity - 0.3
            else "looks different"
        )


#: Set by hand on half of the objects of each real set. ``docs/benchmarks.md`` shows the calibration on the
#: others.
BIAS, WEIGHTS = -13.4, AppearanceEvidence(30, 25, -6, -9, -7, 0.5, 2.2, -18, 1.5, 1.3)


@dataclass(frozen=True, eq=False)
class AppearanceHypothesis(Hypothesis):
    """It has no matches, and its pose only lays the reference's box onto a region."""

    basis: ClassVar[str] = "appearance"

    evidence: AppearanceEvidence

    @property
    def measures(self) -> str:
        return f"its similarity is {self.evidence.similarity:.2f}, by a margin of {self.evidence.margin:.2f}"

    def is_mirror_of(self, other: Hypothesis, flip: NDArray[np.float64]) -> bool:
        return bool(box_iou([box_of(transform_points(flip, self.corners))], [other.box])[0, 0] > _SAME_PEAK)

    def clearly_beats(self, other: Hypothesis) -> bool:
        """Never, since the networks hardly tell a thing from its mirror image."""
        return False


class AppearanceVerifier:
    """Compares regions of one photo with some `views`, whose templates have given `peaks`."""

    def __init__(
        self, query: Query, picture: Picture, views: dict[int, ViewAppearance], peaks: TemplatePeaks
    ) -> None:
        self._query, self._colours, self._peaks = query, channels_of(picture), peaks
        self._ids, self._views = list(views), list(views.values())
        self._labels = list(map(query.store.label, views))
        likeliest = max(query.of_basis("keypoints"), key=lambda each: each.evidence.log_odds, default=None)
        self._keypoint_label = (
            likeliest.label
            if likeliest and likeliest.pose_score >= query.options.appearance.min_pose_score
            else None
        )
        self._matcher = GridMatcher([each.grid for each in self._views])

    def verify_box(self, box: NDArray[np.float64]) -> AppearanceHypothesis:
        """Name an upright region."""
        return self._verify(_from_unit_square(box), (box[2] - box[0]) / (box[3] - box[1]), box)

    def verify_pose(self, hypothesis: Hypothesis) -> AppearanceHypothesis:
        """Name the region where keypoints have placed a reference, turned as that is."""
        left, top, right, bottom = box = hypothesis.reference.template.box
        return self._verify(
            hypothesis.comparison.matrix @ _from_unit_square(box), (right - left) / (bottom - top)
        )

    def concluded(self, hypotheses: list[AppearanceHypothesis]) -> list[Hypothesis]:
        """All hypotheses of the photo, scored in each other's company, and tested for contradictions."""
        boxes = [
            each.box
            for each in hypotheses
            if each.score >= self._query.options.appearance.min_plausible_score
        ]
        boxes += [each.box for each in self._query.accepted()]

        def conclude(hypothesis: AppearanceHypothesis) -> Hypothesis:
            company = np.count_nonzero(box_iou([hypothesis.box], boxes) < 0.02)
            evidence = hypothesis.evidence._replace(company=math.log(max(company / _USUAL_COMPANY, 1)))
            score = min(evidence.score, max_score_for_size(math.sqrt(hypothesis.area)), _MAX_SCORE)
            scored = replace(hypothesis, evidence=evidence, pose_score=score, score=score)
            return self._checked(scored) if score >= SCORE_THRESHOLD else scored

        return list(in_parallel(conclude, hypotheses))

    def _verify(
        self, to_photo: NDArray[np.float64], aspect: float, box: NDArray[np.float64] | None = None
    ) -> AppearanceHypothesis:
        """`to_photo` maps the unit square onto the region."""
        query, size = self._query, size_for(aspect, GRID_CELLS)
        from_crop = np.array([[1 / size[0], 0, 0.5 / size[0]], [0, 1 / size[1], 0.5 / size[1]], [0, 0, 1]])
        rgb = np.moveaxis(view_colours(self._colours, to_photo @ from_crop, size) + 0.5, 0, 2).clip(0, 255)
        similarities = self._matcher.similarities(describe(Image.fromarray(rgb.astype(np.uint8)))[0])
        best = int(similarities.argmax())
        if box is not None:
            to_photo = _from_unit_square(self._box_of(best, box))
        view, reference = self._ids[best], query.store.reference(self._ids[best])
        matrix = to_photo @ np.linalg.inv(_from_unit_square(self._views[best].box))
        evidence = self._evidence(similarities, best)
        comparison = compare(reference.template.scaled(54), query.photo.greys, matrix)
        nothing = np.empty((0, 2))
        return AppearanceHypothesis(
            view,
            query.store.label(view),
            query.store.nth(view),
            reference,
            nothing.astype(np.float32),
            nothing,
            comparison,
            evidence,
            evidence.score,
            evidence.score,
        )

    def _box_of(self, best: int, region: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where the winning reference's own templates place it in a region that another may have proposed."""
        own = np.flatnonzero(self._peaks.references == best)
        near = own[box_iou(self._peaks.boxes[own], region[None])[:, 0] > _SAME_PEAK]
        if not len(near):
            return region
        weights = np.exp(15 * (self._peaks.scores[near] - self._peaks.scores[near].max()))
        return weights @ self._peaks.boxes[near] / weights.sum()

    def _evidence(self, similarities: NDArray[np.float32], best: int) -> AppearanceEvidence:
        view, label, similarity = self._views[best], self._labels[best], float(similarities[best])
        of_labels = {
            self._labels[at]: max(float(similarities[at]), _UNRELATED) for at in np.argsort(similarities)
        }
        others = [value for other, value in of_labels.items() if other != label]
        others = sorted(others + [_SAME_KIND] * (_MIN_OTHER_LABELS - len(others)), reverse=True)
        crowding = float(np.mean(others[:5]))
        return AppearanceEvidence(
            similarity,
            margin=min(similarity - others[0], _MAX_MARGIN),
            crowding=crowding,
            uniformity=uniformity(view.grid),
            blankness=max(view.blankness - _USUAL_BLANKNESS, 0),
            texture=math.log(max(view.keypoints + 50, 250) / 250),
            is_cut_out=view.is_cut_out,
            kinship=0 if view.is_cut_out else max(crowding - _USUAL_CROWDING, 0),
            has_keypoints=label == self._keypoint_label,
        )

    def _is_mirror_image(self, hypothesis: AppearanceHypothesis) -> bool:
        """The networks hardly tell a print from its mirror image, and its keypoints do."""
        if hypothesis.area < _MIN_MIRROR_AREA * self._query.area:
            return False
        features, to_photo = self._coarse_view
        features = features[hypothesis.comparison.covers(transform_points(to_photo, features.points))]
        plain, mirrored = (
            _most_inliers(self._query, hypothesis.view, each)
            for each in (features, mirrored_sift(features, self._query.photo.size[0]))
        )
        return mirrored >= max(_MIN_MIRROR_INLIERS, MIRROR_RATIO * plain)

    @cached_property
    def _coarse_view(self) -> QueryView:
        return self._query.photo.coarse()

    def _checked(self, hypothesis: AppearanceHypothesis) -> Hypothesis:
        """It must be no mirror image, and neither its keypoints' pose nor a flat fit may be contradicted."""
        query = self._query
        if self._is_mirror_image(hypothesis):
            return replace(hypothesis, pose_score=0, score=0, rejection="mirrored")
        flat = verify(
            hypothesis.reference.template, query.photo.greys, hypothesis.comparison.matrix, is_rough=True
        )
        against = self._against_keypoint_pose(hypothesis)
        if flat.agreement < query.options.appearance.min_flat_agreement:
            return contradicted(hypothesis, Contradiction(against, np.empty((0, 4, 2))))
        return check_contradictions(query, replace(hypothesis, comparison=flat), at_least=against)

    def _against_keypoint_pose(self, hypothesis: AppearanceHypothesis) -> float:
        """The log odds that contradict the likeliest pose of this label here, even if too weak to accept."""
        poses = [
            each
            for each in self._query.of_basis("keypoints")
            if each.label == hypothesis.label and box_iou([each.box], [hypothesis.box])[0, 0] > _SAME_PEAK
        ]
        likeliest = max(poses, key=lambda each: each.pose_score, default=None)
        return likeliest.contradiction.log_odds if likeliest and likeliest.contradiction else -math.inf


def _most_inliers(query: Query, view: int, features: Features) -> int:
    poses = poses_of(query.store, match_exhaustive(query.store, view, features), min_inliers=4)
    return max((int(pose.inliers.sum()) for pose in poses), default=0)


def _from_unit_square(box: NDArray[np.float64] | tuple[float, float, float, float]) -> NDArray[np.float64]:
    left, top, right, bottom = box
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
