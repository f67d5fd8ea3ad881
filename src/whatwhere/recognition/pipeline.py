"""The main job: which objects of a catalog appear in a photo, and where.

The search starts with a quick glance, and takes closer or slanted ones only while the answer is in
doubt. In each, the index shortlists views, their matches vote for poses, and each pose is tried on the
pixels. What a found object explains is left out of all further looking. Plain views are also sought by
their outlines.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry import outline, transform_points
from whatwhere.geometry.points import box_of
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.image import ImageLike
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryImage, QueryView, mirror
from whatwhere.recognition.conflicts import winners
from whatwhere.recognition.hypothesis import Trial, try_pose
from whatwhere.recognition.shortlist import Lead, exact_lead, guided_lead, poses_of, shortlist, worth_matching
from whatwhere.results import Detection, Matches
from whatwhere.simd import in_parallel
from whatwhere.verification.score import SCORE_THRESHOLD

if TYPE_CHECKING:
    from whatwhere.recognition.outline_source import ShapeSearch

_SURE, _SUSPECT = 0.96, 0.002
_PORTRAIT, _SMALL = 0.1, 0.02  # shares of the photo's area
_STRONG_SUPPORT = 7  # Chance rarely gathers so many votes, so such a lead is followed whatever its rank.
_SMALLEST_SIDE = 32  # Fewer pixels agree with anything.
_SECOND_LOOKS = 2
_FEW_KEYPOINTS = 40  # A plain view with fewer is left to its outline.


class Effort(NamedTuple):
    """How hard to look at a kind of glance."""

    name: str
    leads: int  # followed on the index's matches
    exact_rows: int  # The best are followed again on whole descriptors, until they have about so many.
    min_inliers: int
    patience: int = 2  # So many poses of a lead may fail in a row before its weaker ones are given up.


_QUICK = Effort("quick", leads=4, exact_rows=0, min_inliers=4)
_SHARP = Effort("sharp", leads=8, exact_rows=4000, min_inliers=3)
_SLANTED = Effort("slanted", leads=3, exact_rows=1000, min_inliers=4)
_TILED = Effort("tiled", leads=6, exact_rows=0, min_inliers=4)
_RECTIFIED = Effort("rectified", leads=0, exact_rows=0, min_inliers=4, patience=1)


class Look(NamedTuple):
    """What one glance gave."""

    name: str
    keypoints: int
    shortlist: list[tuple[int, int]]  # each view, and the votes for its best pose
    trials: list[Trial]


class Search:
    """The search of one photo. It keeps every look, and every trial, failed ones too."""

    def __init__(self, snapshot: Snapshot, photo: QueryImage) -> None:
        self._snapshot, self.photo = snapshot, photo
        self.looks: list[Look] = []
        self.trials: list[Trial] = []
        self.shapes: ShapeSearch | None = None
        self._rectified: list[Trial] = []

    def run(self, thorough: bool = False) -> list[Trial]:
        """The trial of each instance that is found, best first."""
        if not (plain_views := self._snapshot.plain_views):
            return self._by_keypoints(thorough)
        from whatwhere.recognition.outline_source import SHARP_SIDE, ShapeSearch

        self.shapes = shapes = ShapeSearch(self._snapshot, self.photo)
        shows_shape = shapes.look()
        bare = {view for view, keypoints in plain_views.items() if keypoints < _FEW_KEYPOINTS}
        found = self._by_keypoints(thorough, shows_shape) if len(bare) < len(self._snapshot) else []
        found = [trial for trial in found if trial.view not in bare]
        if (thorough or not (shows_shape or found)) and self.photo.tiles():  # It has more detail to offer.
            shapes.look(SHARP_SIDE)
        return shapes.joined_with(found)

    def _by_keypoints(self, thorough: bool, shows_shape: bool = False) -> list[Trial]:
        photo = self.photo
        if len(self._snapshot):
            self._look(_QUICK, [photo.coarse])
            if thorough or not self._is_portrait():
                self._look(_SHARP, [photo.fine])
                if thorough or not (self._accepted() or shows_shape):
                    self._look(_SLANTED, photo.affine_views(tilt=3, directions=7))
                if thorough or self._may_hold_small_objects():
                    self._look(_TILED, photo.tiles())
        return winners(self.trials, photo)

    def _is_portrait(self) -> bool:
        """Whether the photo is clearly of one thing: that is large, and nothing else is even suspected."""
        sure = _sure(self.trials)
        if not sure:
            return False
        main = max(sure, key=lambda trial: trial.area)
        middles = np.array([trial.corners.mean(axis=0) for trial in self.trials if trial.score >= 0.1])
        return main.area >= _PORTRAIT * math.prod(self.photo.size) and bool(
            main.comparison.covers(middles).all()
        )

    def _accepted(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.score >= SCORE_THRESHOLD]

    def _may_hold_small_objects(self) -> bool:
        smallest = min((trial.area for trial in self._accepted()), default=0)
        return smallest < _SMALL * math.prod(self.photo.size)

    def _look(self, effort: Effort, glances: Sequence[LazyQueryView]) -> None:
        """Examine glances, and then look again at the poses that they leave in doubt."""
        if glances:
            self._record(lambda take: self._examine(effort, take()), glances)
            self._record(self._look_again, self._suspects())

    def _record(self, look_at: Callable[..., Look], items: Sequence) -> None:
        # Looks taken together see none of each other's trials, so threads cannot change the answer.
        for look in in_parallel(look_at, items):
            self.looks.append(look)
            self.trials += look.trials

    def _suspects(self) -> list[Trial]:
        """The most promising trials in doubt, at places that have had no second look."""
        sure = _sure(self.trials)
        chosen: list[Trial] = []
        for trial in sorted(self.trials, key=lambda trial: -trial.score):
            if len(chosen) == _SECOND_LOOKS or trial.score < _SUSPECT:
                break
            points = trial.photo_points
            is_new = not any(
                _repeats(other, trial.view, trial.reference_points, points) for other in self._rectified
            )
            if trial.score < _SURE and is_new and _explained(points, sure).mean() < 0.5:
                chosen.append(trial)
                self._rectified.append(trial)
        return chosen

    def _look_again(self, suspect: Trial) -> Look:
        """Undo a doubtful pose, so that far more keypoints match if it is right."""
        reference = suspect.reference
        zoom = min(2 * math.sqrt(suspect.area) / self.photo.greys.pixel_size / reference.template.side, 1)
        width, height = (max(round(side * zoom), 1) for side in reference.size)
        glance = self.photo.rectified(
            suspect.comparison.matrix @ np.diag([1 / zoom, 1 / zoom, 1]), (width, height)
        )
        trials: list[Trial] = []
        self._follow(
            guided_lead(self._snapshot, suspect.view, glance.features, zoom), glance, _RECTIFIED, trials
        )
        if any(trial.score >= SCORE_THRESHOLD for trial in trials):  # Its look-alikes deserve the same view.
            for lead in shortlist(self._snapshot, glance.features):
                if lead.view != suspect.view and lead.support >= _STRONG_SUPPORT / 3:
                    self._follow(lead, glance, _RECTIFIED, trials)
        return Look(_RECTIFIED.name, len(glance.features), [], trials)

    def _examine(self, effort: Effort, glance: QueryView) -> Look:
        """Follow the leads of a glance, and again among the keypoints left over, while that finds more."""
        look = Look(effort.name, len(glance.features), [], [])
        points = transform_points(glance.to_photo, glance.features.points)
        is_open = ~_explained(points, _sure(self.trials))
        while is_open.sum() >= effort.min_inliers:
            features, known = glance.features[is_open], len(look.trials)
            leads = shortlist(self._snapshot, features)
            look.shortlist.extend((lead.view, lead.cluster) for lead in leads)
            for rank, lead in enumerate(leads):
                if lead.cluster >= effort.min_inliers and (
                    rank < effort.leads or lead.support >= _STRONG_SUPPORT
                ):
                    self._follow(lead, glance, effort, look.trials)
            views = worth_matching(self._snapshot, leads, effort.exact_rows)
            for lead in in_parallel(partial(exact_lead, self._snapshot, features=features), views):
                self._follow(lead, glance, effort, look.trials)

            newly_explained = is_open & _explained(points, _sure(look.trials[known:]))
            if newly_explained.sum() < effort.min_inliers:
                break
            is_open &= ~newly_explained
        return look

    def _follow(self, lead: Lead, glance: QueryView, effort: Effort, trials: list[Trial]) -> None:
        """Try a lead's poses, and add them to `trials`."""
        failures = 0
        least_area = (_SMALLEST_SIDE * self.photo.greys.pixel_size) ** 2
        size = self._snapshot.reference(lead.view).size
        for pose in poses_of(self._snapshot, lead, effort.min_inliers):
            if area_of(outline(glance.to_photo @ pose.matrix, size)) < least_area:
                continue
            in_photo = transform_points(glance.to_photo, lead.in_glance.points[pose.inliers])
            matches, box = (lead.view, lead.in_reference.points[pose.inliers], in_photo), box_of(in_photo)
            if any(trial.touches(box) and _settles(trial, *matches) for trial in (*self.trials, *trials)):
                continue
            trials.append(try_pose(self._snapshot, lead, pose, glance, self.photo))
            failures = 0 if trials[-1].score >= SCORE_THRESHOLD else failures + 1
            if failures == effort.patience:
                break


def _sure(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.score >= _SURE]


def _explained(points: NDArray[np.float64], trials: list[Trial]) -> NDArray[np.bool_]:
    explained = np.zeros(len(points), bool)
    if len(points) and trials:
        box = box_of(points)
        for trial in trials:
            if trial.touches(box):
                explained |= trial.comparison.explains(points)
    return explained


def _repeats(trial: Trial, view: int, in_reference: NDArray, in_photo: NDArray) -> bool:
    """Whether most of these matches belong to the pose of `trial`."""
    if trial.view != view:
        return False
    errors = np.hypot(*(transform_points(trial.comparison.matrix, in_reference) - in_photo).T)
    return bool(2 * np.count_nonzero(errors < 0.05 * math.sqrt(trial.area)) > len(errors))


def _settles(trial: Trial, view: int, in_reference: NDArray, in_photo: NDArray) -> bool:
    """Whether `trial` makes a pose with these matches not worth trying."""
    if _repeats(trial, view, in_reference, in_photo):
        return trial.score >= _SURE or len(in_photo) < 1.3 * trial.inliers
    is_far_weaker = trial.score >= _SURE and len(in_photo) < 0.2 * trial.inliers
    return is_far_weaker and bool(trial.comparison.explains(in_photo).mean() > 0.6)


def find(
    snapshot: Snapshot,
    image: ImageLike,
    *,
    mask: ImageLike | None = None,
    mirrored: bool = False,
    thorough: bool = False,
) -> list[Detection]:
    """See `Catalog.find`."""
    return detections_of(run_searches(snapshot, QueryImage(image, mask), mirrored, thorough))


def run_searches(
    snapshot: Snapshot, photo: QueryImage, mirrored: bool, thorough: bool
) -> dict[Search, list[Trial]]:
    """The search of a photo, then that of its mirror image if asked for, each with what it found."""
    searches = [Search(snapshot, each) for each in ([photo, photo.mirrored()] if mirrored else [photo])]
    return {search: search.run(thorough) for search in searches}


def detections_of(searches: dict[Search, list[Trial]]) -> list[Detection]:
    """The answer that `run_searches` comes to."""
    (search, plain), *others = searches.items()
    return _with_mirrored(plain, [trial for _, found in others for trial in found], search.photo)


def _with_mirrored(plain: list[Trial], mirrored: list[Trial], photo: QueryImage) -> list[Detection]:
    """Join what a photo and its mirror image show. A symmetric object counts once, as not mirrored."""
    flip, plain, detections = mirror(photo.size[0]), list(plain), []
    for trial in mirrored:
        same = [other for other in plain if trial.is_mirror_of(other, flip)]
        if all(map(trial.clearly_beats, same)):
            plain = [other for other in plain if other not in same]
            detections.append(detection(trial, flip))
    return sorted([*map(detection, plain), *detections], key=lambda found: -found.score)


def detection(trial: Trial, flip: NDArray[np.float64] | None = None) -> Detection:
    """A trial in the pixels of the original pictures. `flip` leads back from a mirrored photo."""
    transform = trial.comparison.matrix @ trial.reference.from_original
    transform = (transform if flip is None else flip @ transform) / transform[2, 2]
    corners = outline(transform, trial.reference.stored.size)
    matches = Matches(
        transform_points(np.linalg.inv(trial.reference.from_original), trial.reference_points),
        trial.photo_points if flip is None else transform_points(flip, trial.photo_points),
        trial.reference.stored.size,
    )
    return Detection(
        trial.label, trial.score, corners, transform, flip is not None, view=trial.nth_view, matches=matches
    )
