"""Tracking one object from frame to frame, with a constant-velocity prediction.

Each frame is compared with the object's reference, never with the frame before, so the track cannot drift.
An object that was found by its appearance is the exception: it has no plane, so searches must confirm it.
"""

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.lazy import cached_property
from whatwhere.metrics.iou import Over, box_iou
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.sources.outlines import OutlineHypothesis
from whatwhere.verification.comparison import Comparison, compare
from whatwhere.verification.refine import SubpixelRefiner, verify
from whatwhere.verification.score import SCORE_THRESHOLD
from whatwhere.video.outline_tracking import placement_near
from whatwhere.video.patch_tracking import PatchTracker

_CONFIDENT_AGREEMENT = 0.6  # With this fraction of its detail agreeing, the object is in clear view.
_MIN_AGREEMENT = 0.33  # With less, it is lost. In between, it is partly occluded.
_MIN_TOTAL_AGREEMENT = 0.15  # the same fraction, counting the part outside the frame too
_MIN_SUPPORT = 4  # cells
_MAX_UNCERTAIN_SECONDS = 2.0  # A partial match that lasts longer may be another object with the same logo.
_STEADY_RATIO = 0.9  # An agreement of this ratio to another counts as no worse.
_VELOCITY_SMOOTHING = 0.7  # the weight of the latest step in the velocity
_MAX_CORNER_DISTANCE = 0.15  # of the object's side, between two outlines at the same place
_INLIER_THRESHOLD = 0.015  # of the object's side
_MIN_BOX_OVERLAP = 0.6  # of the smaller box, for a box without a plane to be at the same place as another
_STEADY_IOU = 0.7  # A followed box that fits a detection so well is kept.


class FramePixels:
    """The pixels of one frame. Its colours are loaded only for textureless objects."""

    def __init__(self, image: ImageLike) -> None:
        self._image, picture = image, load(image)
        self.greys, self.size = Mipmap(picture.pixels, picture.to_original), picture.size

    @cached_property
    def colours(self) -> Picture:
        return load(self._image, colour=True, share=True)


class ObjectTrack:
    """One tracked instance: its latest `hypothesis`, verified at the time `seen_at`, and its velocity."""

    def __init__(self, identity: int, hypothesis: Hypothesis, frame: FramePixels, time: float) -> None:
        self.id, self.hypothesis, self.seen_at, self.is_visible = identity, hypothesis, time, True
        self._confident_at = time
        self._velocity = np.zeros(2)
        self._refiner: SubpixelRefiner | None = None
        self._patch: PatchTracker | None = None
        self._note_confirmation(frame)

    @property
    def is_verified(self) -> bool:
        """Whether its reference is verified in each frame, as that of a track by appearance is not."""
        return self.hypothesis.basis != "appearance"

    def backwards(self) -> "ObjectTrack":
        """A copy at rest, to follow through earlier frames with their times negated."""
        twin = copy.copy(self)
        twin.seen_at = twin._confident_at = -self.seen_at
        twin._velocity, twin._patch = np.zeros(2), copy.copy(self._patch)
        return twin

    def follow(self, frame: FramePixels, time: float, others: Iterable["ObjectTrack"] = ()) -> None:
        """Find the object in the next frame, at a place that none of the `others` holds."""
        seek = {"outline": self._on_edges, "appearance": self._on_patch}.get(
            self.hypothesis.basis, self._on_greys
        )
        hypothesis = seek(frame, time, self._velocity * (time - self.seen_at))
        self.is_visible = False
        if hypothesis is not None and not any(other.is_at(hypothesis) for other in others):
            self._move(hypothesis, time)

    def confirm(self, hypothesis: Hypothesis, frame: FramePixels, time: float) -> None:
        """Update the track from a detection. A well-tracked position is kept, as it jitters less."""
        if hypothesis.basis == "appearance":
            is_steady = box_iou([self.hypothesis.box], [hypothesis.box])[0, 0] > _STEADY_IOU
        else:
            is_steady = self.is_verified and self.hypothesis.agreement > _STEADY_RATIO * hypothesis.agreement
        self._move(
            replace(self.hypothesis, score=hypothesis.score, pose_score=hypothesis.pose_score)
            if is_steady and self.is_visible
            else self._with_last_shape(hypothesis),
            time,
        )
        self._confident_at = time
        self._note_confirmation(frame)

    def is_ended_by(self, other: Hypothesis | None) -> bool:
        """Count a search that did not confirm it, and found an `other` label there or nothing.

        One blurred frame can fool a search, so it takes two in a row, unless a verified pose takes the place
        of a box.
        """
        self.doubts += 1
        return self.doubts > 1 or (not self.is_verified and other is not None and other.basis != "appearance")

    def is_at(self, hypothesis: Hypothesis) -> bool:
        """Whether `hypothesis` has nearly this track's outline, or its label and most of its pixels."""
        if not (self.is_visible and self.hypothesis.touches(hypothesis.box)):
            return False
        if not self.is_verified or hypothesis.basis == "appearance":
            over: Over = "smaller" if hypothesis.label == self.hypothesis.label else "union"
            return bool(box_iou([self.hypothesis.box], [hypothesis.box], over)[0, 0] > _MIN_BOX_OVERLAP)
        gaps = np.linalg.norm(self.hypothesis.corners[:, None] - hypothesis.corners, axis=2).min(axis=1)
        shared = self.hypothesis.comparison.explains(hypothesis.comparison.agreeing_points())
        return bool(
            gaps.mean() < _MAX_CORNER_DISTANCE * math.sqrt(hypothesis.area)
            or (hypothesis.label == self.hypothesis.label and 2 * shared.sum() > len(shared))
        )

    def distance(self, hypothesis: Hypothesis, time: float) -> float:
        """From the predicted path since the object was last seen to `hypothesis`, in object sides."""
        path, offset = self._velocity * (time - self.seen_at), _centre(hypothesis) - _centre(self.hypothesis)
        along = np.clip(offset @ path / (path @ path + 1e-9), 0, 1)  # It may have stopped meanwhile.
        return float(np.linalg.norm(offset - along * path)) / math.sqrt(self.hypothesis.area)

    def has_left(self, size: tuple[int, int]) -> bool:
        """Whether it was lost on its way out of a frame of this size, rather than behind something."""
        centre = _centre(self.hypothesis)
        is_leaving = ((centre < 0) & (self._velocity < 0)) | ((centre > size) & (self._velocity > 0))
        return not self.is_visible and bool(is_leaving.any())

    def _note_confirmation(self, frame: FramePixels) -> None:
        self.doubts = 0  # the searches since then that spoke against it
        self._patch = None if self.is_verified else PatchTracker(frame.greys, self.hypothesis.corners)

    def _with_last_shape(self, hypothesis: Hypothesis) -> Hypothesis:
        """Keep the last seen shape if it still fits, as a detection only extrapolates an occluded part."""
        if (
            hypothesis.agreement >= _CONFIDENT_AGREEMENT
            or hypothesis.basis != "keypoints"
            or not self.is_verified
            or hypothesis.view != self.hypothesis.view
        ):
            return hypothesis
        last, tolerance = self.hypothesis.comparison.matrix, _INLIER_THRESHOLD * math.sqrt(hypothesis.area)
        expected = transform_points(last, hypothesis.reference_points)
        move = fit_robustly(
            "similarity", expected, hypothesis.photo_points, threshold=tolerance, max_trials=50
        )
        if move is None or move.inliers.mean() < _CONFIDENT_AGREEMENT:
            return hypothesis
        return replace(hypothesis, comparison=replace(hypothesis.comparison, matrix=move.matrix @ last))

    def _on_greys(self, frame: FramePixels, time: float, shift: NDArray[np.float64]) -> Hypothesis | None:
        expected = [[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]] @ self.hypothesis.comparison.matrix
        comparison = self._in_clear_view(frame.greys, expected)
        if comparison is not None:
            self._confident_at = time
        elif self._allows_partial_match(time):
            comparison = self._partly_occluded(frame.greys, expected)
        if comparison is None or not _shows_enough(comparison):
            return None
        return replace(self.hypothesis, comparison=replace(comparison, matrix=self._refine(comparison)))

    def _on_patch(self, frame: FramePixels, _: float, shift: NDArray[np.float64]) -> Hypothesis | None:
        assert self._patch is not None
        if (motion := self._patch.follow(frame.greys, self.hypothesis.corners, shift)) is None:
            return None
        comparison = self.hypothesis.comparison
        return replace(self.hypothesis, comparison=replace(comparison, matrix=motion @ comparison.matrix))

    def _on_edges(self, frame: FramePixels, time: float, shift: NDArray[np.float64]) -> Hypothesis | None:
        hypothesis = cast("OutlineHypothesis", self.hypothesis)
        placement = placement_near(hypothesis, frame.colours, shift)
        if placement is None:
            return None
        if placement.score >= SCORE_THRESHOLD:
            self._confident_at = time
        elif not self._allows_partial_match(time):
            return None
        return hypothesis.moved_to(placement, frame.greys)

    def _allows_partial_match(self, time: float) -> bool:
        return self.is_visible and time - self._confident_at < _MAX_UNCERTAIN_SECONDS

    def _in_clear_view(self, greys: Mipmap, expected: NDArray[np.float64]) -> Comparison | None:
        """Verify at the predicted pose, then coarsely around it, and then coarsely around the last pose."""
        last, attempts = self.hypothesis.comparison, []
        for matrix, is_rough in (expected, False), (expected, True), (last.matrix, True):
            attempts.append(verify(self.hypothesis.reference.template, greys, matrix, is_rough))
            if attempts[-1].agreement > max(_STEADY_RATIO * last.agreement, _CONFIDENT_AGREEMENT):
                break
        best = max(attempts, key=lambda attempt: attempt.support)
        return best if best.agreement >= _CONFIDENT_AGREEMENT else None

    def _partly_occluded(self, greys: Mipmap, expected: NDArray[np.float64]) -> Comparison:
        """Compare without the full fit, which would stretch the outline to suit the occluder."""
        template = self.hypothesis.comparison.template
        return compare(template, greys, self._refine(compare(template, greys, expected)))

    def _refine(self, comparison: Comparison) -> NDArray[np.float64]:
        """Refine to a fraction of a pixel, as verification's error of a pixel or two would show as jitter."""
        if self._refiner is None or self._refiner.template is not comparison.template:
            self._refiner = SubpixelRefiner(self.hypothesis.reference.template, comparison.template)
        return self._refiner.refine(comparison)

    def _move(self, hypothesis: Hypothesis, time: float) -> None:
        if time > self.seen_at:
            velocity = (_centre(hypothesis) - _centre(self.hypothesis)) / (time - self.seen_at)
            self._velocity += _VELOCITY_SMOOTHING * (velocity - self._velocity)
        self.hypothesis, self.seen_at, self.is_visible = hypothesis, time, True


def _shows_enough(comparison: Comparison) -> bool:
    return (
        comparison.agreement >= _MIN_AGREEMENT
        and comparison.agreement * comparison.visible >= _MIN_TOTAL_AGREEMENT
        and comparison.support >= _MIN_SUPPORT
    )


def _centre(hypothesis: Hypothesis) -> NDArray[np.float64]:
    return hypothesis.corners.mean(axis=0)
