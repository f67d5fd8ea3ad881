"""Plain views, which are found by their outlines. Only a catalog that holds some imports this."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry import transform_points
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.outlines.search import place_shapes
from whatwhere.outlines.selection import Placement, victors
from whatwhere.outlines.voting import ShapeIndex
from whatwhere.recognition.hypothesis import Trial
from whatwhere.recognition.reference import Reference
from whatwhere.verification.comparison import compare

#: The long side at which a photo is searched: at most this, and at least half of it.
USUAL_SIDE, SHARP_SIDE = 1200, 3000

_ENOUGH_KEYPOINTS = 100  # With so many, what they find stands.
_MIRROR_LEAD = 1.08  # in merit
_TEMPLATE_SIDE = 80


@dataclass(frozen=True, eq=False)
class ShapeTrial(Trial):
    """Its points are those of the outline that agree. Its `comparison` holds the pose, and no evidence."""

    is_outline: ClassVar[bool] = True

    index: ShapeIndex
    placement: Placement

    @property
    def agreement(self) -> float:
        return self.placement.evidence.agreement

    def moved_to(self, placement: Placement, greys: Mipmap) -> "ShapeTrial":
        """The same instance, with the same score, in another frame."""
        return replace(self, **_pose_fields(self.index, placement, self.reference, greys))

    @property
    def measures(self) -> str:
        return f"{self.agreement:.0%} of its outline lies on edges"

    def is_mirror_of(self, other: Trial, flip: NDArray[np.float64]) -> bool:
        if not isinstance(other, ShapeTrial):
            return super().is_mirror_of(other, flip)
        x, y = transform_points(flip, self.photo_points).T
        return other.placement.shares_edges(self.placement._replace(in_photo=x + 1j * y))

    def clearly_beats(self, other: Trial) -> bool:
        if not isinstance(other, ShapeTrial):
            return super().clearly_beats(other)
        return self.placement.merit > _MIRROR_LEAD * other.placement.merit


class ShapeSearch:
    """The search of one photo for the plain views. It keeps every placement, failed ones too."""

    def __init__(self, snapshot: Snapshot, photo: QueryImage) -> None:
        self._snapshot, self._photo = snapshot, photo
        self._views: Mapping[int, int] = snapshot.plain_views
        self._ids = list(self._views)
        self.placements: list[Placement] = []

    def look(self, side: int = USUAL_SIDE) -> bool:
        """Search the photo at one size, and say whether anything is found by now."""
        picture = self._photo.picture(side)
        is_searched = self._photo.greys.view(picture.to_original, picture.pixels.shape[1::-1])[1]
        self.placements += place_shapes(self._snapshot.shape_index, picture, is_searched)
        return bool(victors(self.placements))

    def best_of_each_view(self, most: int) -> list[Trial]:
        """Best first, accepted or not."""
        best: dict[int, Placement] = {}
        for placement in sorted(self.placements, key=lambda each: -each.score):
            best.setdefault(placement.shape, placement)
        return list(map(self._trial, list(best.values())[:most]))

    def likenesses(self) -> dict[int, float]:
        """From 0 to under 1, for each view that came near to fitting. One that lost its place has half."""
        winners = set(map(id, victors(self.placements)))
        values = [
            (
                each.score * each.evidence.agreement * (1 if id(each) in winners else 0.5),
                self._ids[each.shape],
            )
            for each in self.placements
        ]
        return {view: value for value, view in sorted(values)}

    def joined_with(self, by_keypoints: list[Trial]) -> list[Trial]:
        """What outlines and keypoints found, best first. A plain object that both found counts once."""
        shapes, kept = list(map(self._trial, victors(self.placements))), []
        for trial in by_keypoints:
            rivals = list(filter(partial(_overlap, trial), shapes)) if trial.view in self._views else []
            if self._views.get(trial.view, _ENOUGH_KEYPOINTS) >= _ENOUGH_KEYPOINTS or not rivals:
                shapes = [each for each in shapes if each not in rivals]
                kept.append(trial)
        return sorted([*kept, *shapes], key=lambda trial: -trial.score)

    def _trial(self, placement: Placement) -> Trial:
        snapshot, view = self._snapshot, self._ids[placement.shape]
        index, reference = snapshot.shape_index, snapshot.reference(view)
        pose = _pose_fields(index, placement, reference, self._photo.greys)
        label, nth = snapshot.label(view), snapshot.nth(view)
        return ShapeTrial(view, label, nth, reference, score=placement.score, flaw=None, index=index, **pose)


def _pose_fields(
    index: ShapeIndex, placement: Placement, reference: Reference, greys: Mipmap
) -> dict[str, Any]:
    """Those of a `ShapeTrial` that depend on where it lies."""
    to_reference = index.shapes[placement.shape].to_reference
    matrix = placement.matrix @ np.linalg.inv(to_reference)
    return {
        "reference_points": transform_points(to_reference, _pairs(placement.in_shape)).astype(np.float32),
        "photo_points": _pairs(placement.in_photo),
        "comparison": compare(reference.template.scaled(_TEMPLATE_SIDE), greys, matrix),
        "evidence": placement.evidence,
        "placement": placement,
    }


def _overlap(by_keypoints: Trial, by_outline: Trial) -> bool:
    """Whether the outline lies mostly within the other's box, or is the same object on its keypoints."""
    is_within = by_keypoints.comparison.covers(by_outline.photo_points).mean() > 0.5
    return bool(is_within or by_outline.comparison.covers(by_keypoints.photo_points).mean() > 0.8)


def _pairs(points: NDArray[np.complexfloating]) -> NDArray[np.float64]:
    return np.column_stack([points.real, points.imag]).astype(np.float64)
