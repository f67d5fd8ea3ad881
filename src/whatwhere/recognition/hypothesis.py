"""Testing one hypothesis: that a view lies at a pose."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry import Fit, transform_points
from whatwhere.geometry.multiview.epipolar_inliers import rigid_inliers
from whatwhere.geometry.points import box_of
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.keypoints.view_synthesis import QueryImage, QueryView
from whatwhere.lazy import cached_property
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.shortlist import Lead
from whatwhere.verification.colour import block_colours, correlation
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.refine import best_of_repeats, verify
from whatwhere.verification.score import SCORE_THRESHOLD, Evidence, evidence_of, is_trademark

if TYPE_CHECKING:
    from whatwhere.outlines.score import ShapeEvidence

_FIRM_INLIERS = 40  # A pose from fewer may be several cells off.
# So many wrong matches meet their epipolar lines, or fit a pose near which they were sought.
_STRAYS_OFF_A_PLANE, _STRAYS_IF_GUIDED = 6, 4
_FLAT = 0.6  # the agreement above which a plane explains enough


@dataclass(frozen=True, eq=False)
class Trial:
    """A tested pose. `reference_points` and `photo_points` are the matches that agree with it."""

    is_outline: ClassVar[bool] = False

    view: int
    label: str
    nth_view: int  # among those of its label
    reference: Reference
    reference_points: NDArray[np.float32]
    photo_points: NDArray[np.float64]
    comparison: Comparison
    evidence: "Evidence | ShapeEvidence"
    score: float
    flaw: str | None  # what rules it out, whatever the evidence

    @property
    def inliers(self) -> int:
        return len(self.photo_points)

    @property
    def agreement(self) -> float:
        return self.comparison.agreement

    @cached_property
    def corners(self) -> NDArray[np.float64]:
        """Of the object's box, in the photo."""
        return transform_points(self.comparison.matrix, self.reference.template.corners)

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

    def is_mirror_of(self, other: "Trial", flip: NDArray[np.float64]) -> bool:
        """Whether this trial of a mirrored photo claims the place of `other`. `flip` leads back there."""
        points = transform_points(flip, self.comparison.agreeing_points())
        return other.label == self.label and bool(other.comparison.explains(points).sum() > 0.4 * len(points))

    def clearly_beats(self, other: "Trial") -> bool:
        return self.comparison.agreement > other.comparison.agreement + 0.1

    def touches(self, box: tuple[float, float, float, float]) -> bool:
        """A quick test that spares the exact ones on a shelf of hundreds."""
        left, top, right, bottom = self.box
        return left <= box[2] and box[0] <= right and top <= box[3] and box[1] <= bottom


def try_pose(snapshot: Snapshot, lead: Lead, pose: Fit, glance: QueryView, photo: QueryImage) -> Trial:
    """Correct a pose on the pixels, gather the evidence for it, and score it."""
    reference, inliers = snapshot.reference(lead.view), pose.inliers
    on_plane = int(np.count_nonzero(inliers))
    is_rough = on_plane < _FIRM_INLIERS
    comparison = verify(reference.template, photo.greys, glance.to_photo @ pose.matrix, is_rough)
    if lead.is_exact and comparison.agreement < _FLAT:
        inliers = rigid_inliers(lead.in_reference, lead.in_glance, reference.size, pose)
    reference_points = lead.in_reference.points[inliers]

    off_plane = max(len(reference_points) - on_plane - _STRAYS_OFF_A_PLANE, 0)
    evidence = evidence_of(comparison, max(on_plane + off_plane - _STRAYS_IF_GUIDED * lead.is_guided, 3))
    if evidence.needs_colours:
        evidence = with_colours(evidence, comparison, reference, photo)
    flaw = None
    if evidence.score >= SCORE_THRESHOLD:
        placed = best_of_repeats(reference.template, photo.greys, comparison)
        if placed is None:
            flaw = "ambiguous"
        elif is_trademark(comparison, evidence, on_plane, off_plane):
            flaw = "only a part"
        comparison = placed or comparison
    return Trial(
        lead.view,
        snapshot.label(lead.view),
        snapshot.nth(lead.view),
        reference,
        reference_points,
        transform_points(glance.to_photo, lead.in_glance.points[inliers]),
        comparison,
        evidence,
        score=0.0 if flaw else evidence.score,
        flaw=flaw,
    )


def with_colours(
    evidence: Evidence, comparison: Comparison, reference: Reference, photo: QueryImage
) -> Evidence:
    """`evidence` with its measures of colour, for which both pictures are decoded again."""
    template = comparison.template
    to_photo = comparison.matrix @ template.to_reference
    counted, block = template.mask & photo.greys.view(to_photo, template.size)[1], template.cell_side // 2
    known = block_colours(reference.colours, template.to_reference, counted, block)
    seen = block_colours(photo.colours, to_photo, counted, block)
    return evidence._replace(tone=correlation(known[:1], seen[:1]), hue=correlation(known[1:], seen[1:]))
