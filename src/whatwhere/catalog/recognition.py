"""The main job: which objects of a catalog appear in a photo, and where.

The search starts with a quick glance, and takes closer or slanted ones only while the answer is in
doubt. What a found object explains is left out of all further looking.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.candidates import Lead, exact_lead, poses_of, shortlist, try_pose
from whatwhere.catalog.rivals import winners
from whatwhere.catalog.snapshot import Snapshot
from whatwhere.catalog.trials import Trial
from whatwhere.geometry import Fit, outline, transform_points
from whatwhere.geometry.scores import ACCEPTED
from whatwhere.image import ImageLike
from whatwhere.keypoints.glances import Glance, LazyGlance, Photo
from whatwhere.results import Detection
from whatwhere.simd import in_parallel

_SURE = 0.95
_PATIENCE = 2


class Search:
    """The search of one photo. `trials` holds every hypothesis that was tested."""

    def __init__(self, snapshot: Snapshot, photo: Photo) -> None:
        self._snapshot, self.photo = snapshot, photo
        self.trials: list[Trial] = []
        self.stage = 0

    def run(self, thorough: bool = False) -> list[Trial]:
        photo = self.photo
        self._look([photo.quick], leads=4, exact=0, min_inliers=4)
        if thorough or not self._is_portrait():
            self.stage = 1
            self._look([photo.sharp], leads=8, exact=4, min_inliers=3)
            if thorough or not self._sure(self.trials):
                self.stage = 2
                self._look(photo.slants(2.6, 6), leads=2, exact=1, min_inliers=4)
            if thorough or self._may_hold_small_objects():
                self.stage = 3
                self._look(photo.tiles(), leads=6, exact=0, min_inliers=4)
        return winners(self.trials, photo)

    def _sure(self, trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial.score >= _SURE]

    def _is_portrait(self) -> bool:
        """Whether the photo is clearly of one thing: it is large, and no other shows."""
        sure = self._sure(self.trials)
        if not sure:
            return False
        main = max(sure, key=lambda trial: trial.comparison.support)
        others = [
            t
            for t in self.trials
            if t.score >= 0.1 and not main.comparison.covers(t.corners.mean(axis=0)[None])[0]
        ]
        return not others and main.area >= 0.1 * math.prod(self.photo.size)

    def _may_hold_small_objects(self) -> bool:
        return min((trial.area for trial in self._sure(self.trials)), default=0) < 0.02 * math.prod(
            self.photo.size
        )

    def _look(self, glances: Sequence[LazyGlance], **effort: int) -> None:
        for trials in in_parallel(partial(self._examine, **effort), glances):
            self.trials += trials

    def _examine(self, take_glance: LazyGlance, leads: int, exact: int, min_inliers: int) -> list[Trial]:
        snapshot, glance = self._snapshot, take_glance()
        points = transform_points(glance.to_photo, glance.features.points)
        open_points = np.ones(len(points), bool)
        trials: list[Trial] = []
        newly_sure = self._sure(self.trials)
        open_before = math.inf
        while True:
            for trial in newly_sure:
                open_points &= ~trial.comparison.explains(points)
            features = glance.features[open_points]
            if len(features) > open_before - 4:
                return trials
            open_before = len(features)
            listed = shortlist(snapshot, features)
            before = len(trials)
            for rank, lead in enumerate(listed):
                if lead.cluster >= (min_inliers if rank < leads else 10):
                    self._follow(lead, glance, min_inliers, trials)
            views = [lead.view for lead in listed[:exact] if not lead.is_exact]
            for lead in in_parallel(partial(exact_lead, snapshot, features=features), views):
                self._follow(lead, glance, min_inliers, trials)
            newly_sure = self._sure(trials[before:])
            exact = min(exact, 2)

    def _follow(self, lead: Lead, glance: Glance, min_inliers: int, trials: list[Trial]) -> None:
        failures = 0
        for pose in poses_of(self._snapshot, lead, min_inliers):
            if self._is_settled(lead, pose, glance, self.trials + trials):
                continue
            trials.append(try_pose(self._snapshot, lead, pose, glance, self.photo.greys))
            failures = 0 if trials[-1].score >= ACCEPTED else failures + 1
            if failures == _PATIENCE:
                break

    def _is_settled(self, lead: Lead, pose: Fit, glance: Glance, trials: list[Trial]) -> bool:
        points = transform_points(glance.to_photo, lead.in_glance.points[pose.inliers])
        for trial in trials:
            if trial.view == lead.view:
                known = transform_points(trial.comparison.matrix, lead.in_reference.points[pose.inliers])
                is_same = np.median(np.hypot(*(known - points).T)) < 0.05 * math.sqrt(trial.area)
                if is_same and (trial.score >= _SURE or len(points) < 1.3 * trial.inliers):
                    return True
            elif (
                trial.score >= _SURE
                and len(points) < 0.2 * trial.inliers
                and trial.comparison.explains(points).mean() > 0.6
            ):
                return True
        return False


def find(snapshot: Snapshot, image: ImageLike, *, thorough: bool = False) -> list[Detection]:
    return [detection(trial) for trial in Search(snapshot, Photo(image)).run(thorough)]


def detection(trial: Trial) -> Detection:
    transform = trial.comparison.matrix @ trial.reference.from_original
    transform = transform / transform[2, 2]
    return Detection(trial.label, trial.score, outline(transform, trial.reference.stored.size), transform)
