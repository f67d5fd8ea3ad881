"""Following one object from frame to frame.

Each frame is compared with the object's reference, never with the frame before, so errors cannot add up.

Following a plain object on its edges, since its greys are mostly those of what lies behind it.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.lazy import cached_property
from whatwhere.outlines.coarse_to_fine import COARSE, edge_pyramid
from whatwhere.outlines.edge_alignment import decompose_pose
from whatwhere.outlines.ranking import best_hypotheses
from whatwhere.outlines.selection import Placement, final_placements
from whatwhere.outlines.voting import PoseHypotheses
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.sources.outlines import OutlineHypothesis
from whatwhere.verification.comparison import Comparison, compare
from whatwhere.verification.refine import SubpixelRefiner, verify
from whatwhere.verification.score import SCORE_THRESHOLD

if TYPE_CHECKING:
    from whatwhere.recognition.sources.outlines import OutlineHypothesis

_SURE, _PARTLY_HIDDEN = 0.6, 0.33  # shares of the object's detail that agree
_LEAST_SEEN = 0.15  # the same, counting what is outside the frame too
_LEAST_SUPPORT = 4
_LONGEST_DOUBT = 2.0  # seconds: what agrees in part only may be another thing with the same logo
_STEADY = 0.9  # the share of an agreement that is as good as all of it
_AGILITY = 0.7  # the weight of the latest step in the velocity
_SAME_PLACE, _FITS = 0.15, 0.015  # of the object's side


class Frame:
    """One picture of a video. Only a plain object has its colours read."""

    def __init__(self, image: ImageLike) -> None:
        self._image, picture = image, load(image)
        self.greys, self.size = Mipmap(picture.pixels, picture.to_original), picture.size

    @cached_property
    def colours(self) -> Picture:
        return load(self._image, colour=True, share=True)


class Follower:
    """One instance: its last `hypothesis`, which it passed at the time `seen_at`, and how it moves."""

    def __init__(self, identity: int, hypothesis: Hypothesis, time: float) -> None:
        self.id, self.hypothesis, self.seen_at, self.is_visible = identity, hypothesis, time, True
        self._sure_at = time
        self._velocity = np.zeros(2)
        self._refiner: SubpixelRefiner | None = None

    def follow(self, frame: Frame, time: float, others: Iterable["Follower"] = ()) -> None:
        """Seek it on the pixels of the next frame, in any place that none of the `others` holds."""
        seek = self._on_edges if self.hypothesis.basis == "outline" else self._on_greys
        hypothesis = seek(frame, time, self._velocity * (time - self.seen_at))
        self.is_visible = False
        if hypothesis is not None and not any(other.is_at(hypothesis) for other in others):
            self._move(hypothesis, time)

    def confirm(self, hypothesis: Hypothesis, time: float) -> None:
        """Take a search's word that it is there. A place that was followed well is the steadier one."""
        is_steady = self.is_visible and self.hypothesis.agreement > _STEADY * hypothesis.agreement
        self._move(
            replace(self.hypothesis, score=hypothesis.score) if is_steady else self._in_own_shape(hypothesis),
            time,
        )
        self._sure_at = time

    def is_at(self, hypothesis: Hypothesis) -> bool:
        """Whether it shows with much the outline of `hypothesis`, or as the same object on its pixels."""
        if not (self.is_visible and self.hypothesis.touches(hypothesis.box)):
            return False
        gaps = np.linalg.norm(self.hypothesis.corners[:, None] - hypothesis.corners, axis=2).min(axis=1)
        shared = self.hypothesis.comparison.explains(hypothesis.comparison.agreeing_points())
        return bool(
            gaps.mean() < _SAME_PLACE * math.sqrt(hypothesis.area)
            or (hypothesis.label == self.hypothesis.label and 2 * shared.sum() > len(shared))
        )

    def distance(self, hypothesis: Hypothesis, time: float) -> float:
        """From its way since it was last seen to `hypothesis`, in sides of the object."""
        way, offset = self._velocity * (time - self.seen_at), _middle(hypothesis) - _middle(self.hypothesis)
        along = np.clip(offset @ way / (way @ way + 1e-9), 0, 1)  # It may have stopped meanwhile.
        return float(np.linalg.norm(offset - along * way)) / math.sqrt(self.hypothesis.area)

    def has_left(self, size: tuple[int, int]) -> bool:
        """Whether it was lost on its way out of a frame of this size, rather than behind something."""
        middle = _middle(self.hypothesis)
        is_leaving = ((middle < 0) & (self._velocity < 0)) | ((middle > size) & (self._velocity > 0))
        return not self.is_visible and bool(is_leaving.any())

    def _in_own_shape(self, hypothesis: Hypothesis) -> Hypothesis:
        """A search guesses the hidden part of an outline. The shape last seen is better, if it still fits."""
        if (
            hypothesis.agreement >= _SURE
            or hypothesis.basis == "outline"
            or hypothesis.view != self.hypothesis.view
        ):
            return hypothesis
        last, tolerance = self.hypothesis.comparison.matrix, _FITS * math.sqrt(hypothesis.area)
        expected = transform_points(last, hypothesis.reference_points)
        move = fit_robustly(
            "similarity", expected, hypothesis.photo_points, threshold=tolerance, max_trials=50
        )
        if move is None or move.inliers.mean() < _SURE:
            return hypothesis
        return replace(hypothesis, comparison=replace(hypothesis.comparison, matrix=move.matrix @ last))

    def _on_greys(self, frame: Frame, time: float, shift: NDArray[np.float64]) -> Hypothesis | None:
        expected = [[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]] @ self.hypothesis.comparison.matrix
        comparison = self._in_plain_view(frame.greys, expected)
        if comparison is not None:
            self._sure_at = time
        elif self._may_be_doubted(time):
            comparison = self._partly_hidden(frame.greys, expected)
        if comparison is None or not _shows_enough(comparison):
            return None
        return replace(self.hypothesis, comparison=replace(comparison, matrix=self._refine(comparison)))

    def _on_edges(self, frame: Frame, time: float, shift: NDArray[np.float64]) -> Hypothesis | None:

        hypothesis = cast("OutlineHypothesis", self.hypothesis)
        placement = placement_near(hypothesis, frame.colours, shift)
        if placement is None:
            return None
        if placement.score >= SCORE_THRESHOLD:
            self._sure_at = time
        elif not self._may_be_doubted(time):
            return None
        return hypothesis.moved_to(placement, frame.greys)

    def _may_be_doubted(self, time: float) -> bool:
        return self.is_visible and time - self._sure_at < _LONGEST_DOUBT

    def _in_plain_view(self, greys: Mipmap, expected: NDArray[np.float64]) -> Comparison | None:
        """Look where it should be, then more coarsely around there, and then where it was."""
        last, attempts = self.hypothesis.comparison, []
        for matrix, is_rough in (expected, False), (expected, True), (last.matrix, True):
            attempts.append(verify(self.hypothesis.reference.template, greys, matrix, is_rough))
            if attempts[-1].agreement > max(_STEADY * last.agreement, _SURE):
                break
        best = max(attempts, key=lambda attempt: attempt.support)
        return best if best.agreement >= _SURE else None

    def _partly_hidden(self, greys: Mipmap, expected: NDArray[np.float64]) -> Comparison:
        """It keeps its shape here, since verification would stretch it to suit whatever hides it."""
        template = self.hypothesis.comparison.template
        return compare(template, greys, self._refine(compare(template, greys, expected)))

    def _refine(self, comparison: Comparison) -> NDArray[np.float64]:
        """Verification bears an error of a pixel or two, which would show as jitter."""
        if self._refiner is None or self._refiner.template is not comparison.template:
            self._refiner = SubpixelRefiner(self.hypothesis.reference.template, comparison.template)
        return self._refiner.refine(comparison)

    def _move(self, hypothesis: Hypothesis, time: float) -> None:
        if time > self.seen_at:
            velocity = (_middle(hypothesis) - _middle(self.hypothesis)) / (time - self.seen_at)
            self._velocity += _AGILITY * (velocity - self._velocity)
        self.hypothesis, self.seen_at, self.is_visible = hypothesis, time, True


def _shows_enough(comparison: Comparison) -> bool:
    return (
        comparison.agreement >= _PARTLY_HIDDEN
        and comparison.agreement * comparison.visible >= _LEAST_SEEN
        and comparison.support >= _LEAST_SUPPORT
    )


def _middle(hypothesis: Hypothesis) -> NDArray[np.float64]:
    return hypothesis.corners.mean(axis=0)


_WINDOW = 2.0  # radii of the shape, on each side of its middle
_ENOUGH_RADIUS = 80  # pixels
_JERKS = np.outer((0.12, 0.26), np.exp(2j * np.pi * np.arange(8) / 8)).ravel()  # in radii
_FINALISTS = 3
_MOST_UNEVENNESS = -1.0  # a third of its inside


def placement_near(
    hypothesis: OutlineHypothesis, frame: Picture, shift: NDArray[np.float64]
) -> Placement | None:
    """Where it lies in an RGB frame at full size, if that is where it was or about a `shift` from there."""
    last, way = hypothesis.placement.matrix / hypothesis.placement.matrix[2, 2], complex(*shift)
    radius = float(abs(decompose_pose(last)[0]))
    starts = last[:2, 2], last[:2, 2] + shift
    low = np.clip(np.min(starts, axis=0) - _WINDOW * radius, 0, frame.size).astype(int)
    high = np.clip(np.max(starts, axis=0) + _WINDOW * radius, 0, frame.size).astype(int)
    if (high <= low).any():
        return None
    step = max(int(radius / _ENOUGH_RADIUS), 1)
    window = Image.fromarray(frame.pixels[low[1] : high[1], low[0] : high[0]]).reduce(step)
    to_frame = np.diag([step, step, 1.0])
    to_frame[:2, 2] = low + (step - 1) / 2

    moves = np.concatenate([[way, 0], way + radius * _JERKS])
    shifts = np.tile(np.eye(3), (len(moves), 1, 1))
    shifts[:, 0, 2], shifts[:, 1, 2] = moves.real, moves.imag
    shapes, foci = np.full(len(moves), hypothesis.placement.shape), np.zeros(len(moves), np.complex64)
    guesses, levels = (
        PoseHypotheses(shapes, np.linalg.inv(to_frame) @ shifts @ last, foci),
        edge_pyramid(np.asarray(window)),
    )
    guesses = best_hypotheses(hypothesis.index, levels, guesses, COARSE, _FINALISTS)
    placements = final_placements(hypothesis.index, levels, guesses, to_frame)
    plain = [each for each in placements if each.evidence.interior_variation < _MOST_UNEVENNESS]
    return max(plain, key=lambda each: each.explained_length, default=None)
