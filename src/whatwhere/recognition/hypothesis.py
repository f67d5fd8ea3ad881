"""The claim that a stored view lies at a pose, with the evidence for it."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.geometry.points import box_of
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.lazy import cached_property
from whatwhere.recognition.reference import Reference
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.contradiction import Contradiction
from whatwhere.verification.score import SCORE_THRESHOLD

_MIN_SHARED_CELLS = 0.4  # of those that agree, for two hypotheses to be of one object
_UNTESTED = -4.0  # the log odds of a contradiction, where the agreement was too clear to need a test
_MIRROR_MARGIN = 0.1  # in agreement


class Evidence(Protocol):
    """The measures behind a score. Each source has its own."""

    @property
    def log_odds(self) -> float: ...

    @property
    def weakest(self) -> str:
        """The test that a rejected pose failed worst, in words."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A verified and scored pose, accepted or not.

    Attributes
    ----------
    view : int
        The id of the stored view, which is the `nth_view` of its `label`.
    reference_points, photo_points : (N, 2) ndarray
        The inlier matches.
    comparison : Comparison
        The reference beside the photo. Its ``matrix`` is the pose.
    pose_score : float
        How likely it is, from the `evidence`, that this object or a look-alike of it lies there.
    score : float
        How likely it is that the object itself does, which a `contradiction` lowers.
    rejection : str or None
        What rules it out whatever the evidence. Both scores are then 0.
    """

    basis: ClassVar[str] = "keypoints"

    view: int
    label: str
    nth_view: int
    reference: Reference
    reference_points: NDArray[np.float32]
    photo_points: NDArray[np.float64]
    comparison: Comparison
    evidence: Evidence
    pose_score: float
    score: float
    rejection: str | None = None
    contradiction: Contradiction | None = None

    @property
    def inliers(self) -> int:
        return len(self.photo_points)

    @property
    def agreement(self) -> float:
        return self.comparison.agreement

    @property
    def log_odds_against(self) -> float:
        """Those of a contradiction."""
        return _UNTESTED if self.contradiction is None else self.contradiction.log_odds

    @property
    def exactness(self) -> float:
        """How likely it is to be the object itself rather than a look-alike."""
        return self.score / self.pose_score if self.pose_score else 0

    @property
    def is_exact(self) -> bool:
        """False if its pose would be accepted but for a contradiction."""
        return not self.score < SCORE_THRESHOLD <= self.pose_score

    @property
    def outline(self) -> NDArray[np.float64]:
        """The polygon around the object, in its stored picture."""
        return self.reference.outline

    @cached_property
    def corners(self) -> NDArray[np.float64]:
        """Of the object's box, in the photo."""
        return transform_points(self.comparison.matrix, self.reference.template.corners)

    @property
    def centre(self) -> NDArray[np.float64]:
        return self.corners.mean(axis=0)

    @cached_property
    def area(self) -> float:
        return area_of(self.corners)

    @cached_property
    def box(self) -> tuple[float, float, float, float]:
        return box_of(self.corners)

    @property
    def measures(self) -> str:
        """What it rests on, in words."""
        comparison = self.comparison
        return (
            f"{self.inliers} matches, {comparison.visible:.0%} of it in view, "
            f"{comparison.agreement:.0%} of the edges there agree"
        )

    def is_mirror_of(self, other: "Hypothesis", flip: NDArray[np.float64]) -> bool:
        """Whether this one, in a mirrored photo, claims the region of `other`. `flip` leads back there."""
        points = transform_points(flip, self.comparison.agreeing_points())
        shared = int(other.comparison.explains(points).sum())
        return other.label == self.label and shared > _MIN_SHARED_CELLS * len(points)

    def clearly_beats(self, other: "Hypothesis") -> bool:
        return self.comparison.agreement > other.comparison.agreement + _MIRROR_MARGIN

    def touches(self, box: tuple[float, float, float, float]) -> bool:
        """Whether its box meets `box`: a quick test that spares the exact ones on a shelf of hundreds."""
        left, top, right, bottom = self.box
        return left <= box[2] and box[0] <= right and top <= box[3] and box[1] <= bottom
