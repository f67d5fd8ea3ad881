"""Hypotheses for textureless views, from their outlines. Only a catalog that holds some loads `outlines`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Proposals, Query
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.verifiers.contradiction import check_contradictions
from whatwhere.verification.comparison import compare
from whatwhere.verification.score import SCORE_THRESHOLD

if TYPE_CHECKING:
    from whatwhere.outlines.selection import Placement
    from whatwhere.outlines.voting import ShapeIndex

_MIRROR_MARGIN = 1.08  # a factor on the length of edge that is explained
_TEMPLATE_SIDE = 80  # pixels


@dataclass(frozen=True, eq=False, kw_only=True)
class OutlineHypothesis(Hypothesis):
    """Its points are those of the outline that lie on edges. Its `comparison` only holds the pose."""

    basis: ClassVar[str] = "outline"

    index: "ShapeIndex"
    placement: "Placement"

    @property
    def agreement(self) -> float:
        return self.placement.evidence.agreement

    @property
    def outline(self) -> NDArray[np.float64]:
        return self.reference.shape_outline

    @property
    def measures(self) -> str:
        return f"{self.agreement:.0%} of its outline lies on edges"

    def moved_to(self, placement: "Placement", greys: Mipmap) -> "OutlineHypothesis":
        """The same instance, with the same score, in another frame."""
        return replace(self, **_pose_fields(self.index, placement, self.reference, greys))

    def is_mirror_of(self, other: Hypothesis, flip: NDArray[np.float64]) -> bool:
        if not isinstance(other, OutlineHypothesis):
            return super().is_mirror_of(other, flip)
        x, y = transform_points(flip, self.photo_points).T
        return other.placement.shares_edges(self.placement._replace(in_photo=x + 1j * y))

    def clearly_beats(self, other: Hypothesis) -> bool:
        if not isinstance(other, OutlineHypothesis):
            return super().clearly_beats(other)
        return self.placement.explained_length > _MIRROR_MARGIN * other.placement.explained_length


def is_textureless_likely(query: Query, suspects: Iterable[int]) -> bool:
    """Whether a photo that keypoints explain may show a textureless view. They matched the `suspects`."""
    options, textureless, wanted = query.options.schedule, query.store.textureless_views.keys(), query.wanted
    count, total = (
        (len(textureless), len(query.store))
        if wanted is None
        else (len(wanted.intersection(textureless)), len(wanted))
    )
    least = 1 if total <= options.few_views else options.min_textureless_share * total
    return count >= least or any(view in textureless for view in suspects)


@dataclass(frozen=True)
class OutlineSource:
    """Proposes the poses at which outlines fit the edges of the photo, loaded at up to `side` pixels."""

    side: int
    #: Whether to search only photos that have more detail than their first load showed.
    only_if_reduced: bool = False

    def propose(self, query: Query) -> list[Proposals]:
        store, photo = query.store, query.photo
        if not store.textureless_views or (self.only_if_reduced and not photo.is_reduced):
            return []
        from whatwhere.outlines.search import place_shapes

        picture, index, views = photo.picture(self.side), store.shape_index, list(store.textureless_views)
        is_searched = photo.greys.view(picture.to_original, picture.pixels.shape[1::-1])[1]
        hypotheses: list[Hypothesis] = []
        for placement in place_shapes(index, picture, is_searched):
            reference = store.reference(view := views[placement.shape])
            identity = view, store.label(view), store.nth(view), reference
            pose = _pose_fields(index, placement, reference, photo.greys)
            found = OutlineHypothesis(
                *identity, pose_score=placement.score, score=placement.score, index=index, **pose
            )
            if found.score >= SCORE_THRESHOLD:
                found = check_contradictions(query, found, at_least=placement.evidence.contradiction)
            hypotheses.append(found)
        return [Proposals(hypotheses)]


def _pose_fields(
    index: "ShapeIndex", placement: "Placement", reference: Reference, greys: Mipmap
) -> dict[str, Any]:
    """Those fields of an `OutlineHypothesis` that depend on where it lies."""
    to_reference = index.shapes[placement.shape].to_reference
    matrix = placement.matrix @ np.linalg.inv(to_reference)
    return {
        "reference_points": transform_points(to_reference, _pairs(placement.in_shape)).astype(np.float32),
        "photo_points": _pairs(placement.in_photo),
        "comparison": compare(reference.template.scaled(_TEMPLATE_SIDE), greys, matrix),
        "evidence": placement.evidence,
        "placement": placement,
    }


def _pairs(points: NDArray[np.complexfloating]) -> NDArray[np.float64]:
    return np.column_stack([points.real, points.imag]).astype(np.float64)
