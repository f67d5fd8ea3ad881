"""Objects in a stream of frames, each with an identity that lasts."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.camera import CameraLike
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.conflicts import resolve_conflicts
from whatwhere.recognition.detections import detection
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.pipeline import STAGES, run_stages
from whatwhere.recognition.pose import PoseEstimator
from whatwhere.recognition.protocols import Query, Stage
from whatwhere.results import Track
from whatwhere.video.schedule import coarse_stages, fine_stages
from whatwhere.video.track import Follower, Frame

# In seconds of the video, never of the clock, so that a busy machine gives the same answers.
_USUAL_FRAME_TIME = 1 / 30
_GLIMPSE_EVERY, STUDY_EVERY = 0.24, 1.49
_LONGEST_HIDDEN = 2.0
_FARTHEST_RETURN = 1.5  # sides of the object


class _Scene(NamedTuple):
    frame: Frame
    camera: NDArray[np.float64] | None


class Tracker:
    """Follows a catalog's objects through the frames of one video. The same frames give the same tracks.

    Parameters
    ----------
    catalog : Catalog
    mask : image, optional
        Tracks start only where it is not zero. It has the frames' size.
    camera, width : optional
        Give each track a `pose`, as in `Catalog.find`.

    Examples
    --------
    >>> tracker = Tracker(catalog)  # doctest: +SKIP
    >>> for frame in frames:  # doctest: +SKIP
    ...     for track in tracker.update(frame):
    ...         print(track.id, track.label, track.box)
    """

    def __init__(
        self,
        catalog: Catalog,
        *,
        mask: ImageLike | None = None,
        camera: CameraLike | None = None,
        width: float | None = None,
    ) -> None:
        self._catalog, self._mask = catalog, mask
        self._estimator = (
            None if camera is None and width is None else PoseEstimator(camera, width, catalog.metadata)
        )
        self._followers: list[Follower] = []
        self._ids, self._turns = count(1), count()
        self._time: float | None = None
        self._searched_at = self._studied_at = -math.inf

    def update(self, frame: ImageLike, time: float | None = None) -> list[Track]:
        """The objects that show in the next frame, in the order of their ids.

        `time` is the frame's, in seconds. Without it, frames are taken to be a thirtieth of a second apart.
        """
        scene = self._scene(frame)
        self._time = time = self._next_time(time)
        has_lost_one = self._follow(scene, time)
        if has_lost_one or time - self._searched_at >= _GLIMPSE_EVERY:
            self._search(frame, time, closely=has_lost_one or time - self._studied_at >= STUDY_EVERY)
        return [self._track(follower, scene) for follower in self._visible()]

    def trace_back(self, track: Track, earlier: Iterable[tuple[ImageLike, float]]) -> Iterator[Track]:
        """Follow a track of the last update through `earlier` frames and their times, latest first.

        A search may come some frames after an object does. This ends where the object began to show.
        """
        (origin,) = (follower for follower in self._followers if follower.id == track.id)
        follower = Follower(track.id, origin.hypothesis, -origin.seen_at)
        for frame, time in earlier:
            scene = self._scene(frame)
            follower.follow(scene.frame, -time)
            if not follower.is_visible:
                return
            yield self._track(follower, scene)

    def _scene(self, image: ImageLike) -> _Scene:
        frame = Frame(image)
        return _Scene(frame, self._estimator.camera(image, frame.size) if self._estimator else None)

    def _track(self, follower: Follower, scene: _Scene) -> Track:
        track = Track(**vars(replace(detection(follower.hypothesis), matches=None)), id=follower.id)
        if self._estimator is None or scene.camera is None:
            return track
        return replace(
            track,
            pose=self._estimator.pose(track, follower.hypothesis.reference, scene.frame.greys, scene.camera),
        )

    def _visible(self) -> list[Follower]:
        return [follower for follower in self._followers if follower.is_visible]

    def _next_time(self, time: float | None) -> float:
        if time is None:
            return 0.0 if self._time is None else self._time + _USUAL_FRAME_TIME
        if not math.isfinite(time) or (self._time is not None and time < self._time):
            raise ArgumentError(f"time must be finite and must not run backwards, got {time}")
        return time

    def _follow(self, scene: _Scene, time: float) -> bool:
        """Move every follower on, and say whether one has just vanished within the frame."""
        were_visible = self._visible()
        placed: list[Follower] = []
        # Those seen last go first, or a hidden one could take over a twin that passes by.
        for follower in sorted(self._followers, key=lambda follower: -follower.seen_at):
            if follower.is_visible or time - follower.seen_at <= _LONGEST_HIDDEN:
                follower.follow(scene.frame, time, placed)
                placed.append(follower)
        self._followers = [
            each for each in self._followers if each in placed and not each.has_left(scene.frame.size)
        ]
        return any(follower in were_visible and not follower.is_visible for follower in self._followers)

    def _search(self, frame: ImageLike, time: float, closely: bool) -> None:
        is_first = self._searched_at == -math.inf
        stages: Sequence[Stage] = STAGES
        if not is_first:
            known = [follower.hypothesis for follower in self._visible()]
            stages = fine_stages(next(self._turns)) if closely else coarse_stages(known)
        photo = QueryImage(frame, self._mask)
        hypotheses = self._catalog._ask(
            lambda store: resolve_conflicts(run_stages(Query(store, photo), stages, thorough=not is_first))
        )
        self._searched_at, self._studied_at = time, time if closely else self._studied_at
        self._followers = [
            follower for follower in self._followers if follower.hypothesis.label in self._catalog
        ]

        newcomers = []
        for hypothesis in hypotheses:
            follower = next((follower for follower in self._followers if follower.is_at(hypothesis)), None)
            if follower is None:
                newcomers.append(hypothesis)
            elif follower.hypothesis.label == hypothesis.label:
                follower.confirm(hypothesis, time)
            elif closely:  # A glimpse is too coarse to tell look-alikes apart.
                self._followers.remove(follower)
                newcomers.append(hypothesis)
        self._welcome(newcomers, time)

    def _welcome(self, newcomers: list[Hypothesis], time: float) -> None:
        """Give each the identity of the nearest hidden instance of its object, or else a new one."""
        hidden = [follower for follower in self._followers if not follower.is_visible]
        returns = [
            (follower.distance(hypothesis, time), follower, hypothesis)
            for follower, hypothesis in product(hidden, newcomers)
            if follower.hypothesis.label == hypothesis.label
        ]
        for distance, follower, hypothesis in sorted(returns, key=lambda entry: entry[0]):
            if distance <= _FARTHEST_RETURN and not follower.is_visible and hypothesis in newcomers:
                follower.confirm(hypothesis, time)
                newcomers.remove(hypothesis)
        self._followers += [Follower(next(self._ids), hypothesis, time) for hypothesis in newcomers]
