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
from whatwhere.recognition.options import DEFAULTS
from whatwhere.recognition.pipeline import STAGES, run_stages
from whatwhere.recognition.pose import PoseEstimator
from whatwhere.recognition.protocols import Query, Stage
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Track
from whatwhere.video.schedule import appearance_stage, coarse_stages, fine_stages
from whatwhere.video.track import FramePixels, ObjectTrack

# In seconds of the video, never of the clock, so that a busy machine gives the same answers.
_USUAL_FRAME_TIME = 1 / 30
_COARSE_SEARCH_PERIOD = 0.24
FINE_SEARCH_PERIOD = 1.49
_APPEARANCE_PERIOD_BESIDE_PRINTS = 4 * FINE_SEARCH_PERIOD  # while all that is tracked is verified
_MAX_OCCLUDED_SECONDS = 2.0

_MAX_RETURN_DISTANCE = 1.5  # object sides: an occluded object that returns this near its path keeps its id


class _FrameWithCamera(NamedTuple):
    frame: FramePixels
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
        self._tracks: list[ObjectTrack] = []
        self._ids, self._turns = count(1), count()
        self._time: float | None = None
        self._searched_at = self._fine_search_at = self._appearance_search_at = -math.inf

    def update(self, frame: ImageLike, time: float | None = None) -> list[Track]:
        """The objects that show in the next frame, in the order of their ids.

        `time` is the frame's, in seconds. Without it, frames are taken to be a thirtieth of a second apart.
        """
        loaded = self._load(frame)
        self._time = time = self._next_time(time)
        has_lost_one = self._follow(loaded, time)
        if has_lost_one or time - self._searched_at >= _COARSE_SEARCH_PERIOD:
            is_in_doubt = any(tracked.is_verified and tracked.doubts for tracked in self._visible())
            fine = has_lost_one or is_in_doubt or time - self._fine_search_at >= FINE_SEARCH_PERIOD
            self._search(frame, loaded.frame, time, fine)
        return [self._track(tracked, loaded) for tracked in self._visible()]

    def trace_back(self, track: Track, earlier: Iterable[tuple[ImageLike, float]]) -> Iterator[Track]:
        """Follow a track of the last update through `earlier` frames and their times, latest first.

        A search may come some frames after an object does. This ends where the object began to show.
        """
        (origin,) = (tracked for tracked in self._tracks if tracked.id == track.id)
        tracked = origin.backwards()
        for frame, time in earlier:
            loaded = self._load(frame)
            tracked.follow(loaded.frame, -time)
            if not tracked.is_visible:
                return
            yield self._track(tracked, loaded)

    def _load(self, image: ImageLike) -> _FrameWithCamera:
        frame = FramePixels(image)
        return _FrameWithCamera(frame, self._estimator.camera(image, frame.size) if self._estimator else None)

    def _track(self, tracked: ObjectTrack, loaded: _FrameWithCamera) -> Track:
        track = Track(**vars(replace(detection(tracked.hypothesis), matches=None)), id=tracked.id)
        if self._estimator is None or loaded.camera is None:
            return track
        return replace(
            track,
            pose=self._estimator.pose(track, tracked.hypothesis.reference, loaded.frame.greys, loaded.camera),
        )

    def _visible(self) -> list[ObjectTrack]:
        return [tracked for tracked in self._tracks if tracked.is_visible]

    def _next_time(self, time: float | None) -> float:
        if time is None:
            return 0.0 if self._time is None else self._time + _USUAL_FRAME_TIME
        if not math.isfinite(time) or (self._time is not None and time < self._time):
            raise ArgumentError(f"time must be finite and must not run backwards, got {time}")
        return time

    def _follow(self, loaded: _FrameWithCamera, time: float) -> bool:
        """Advance every track, and say whether a verified one has just been lost inside the frame."""
        were_visible = [tracked for tracked in self._visible() if tracked.is_verified]
        placed: list[ObjectTrack] = []
        # Those seen last go first, or a hidden one could take over a twin that passes by.
        for tracked in sorted(self._tracks, key=lambda tracked: -tracked.seen_at):
            if tracked.is_visible or time - tracked.seen_at <= _MAX_OCCLUDED_SECONDS:
                tracked.follow(loaded.frame, time, placed)
                placed.append(tracked)
        self._tracks = [
            each for each in self._tracks if each in placed and not each.has_left(loaded.frame.size)
        ]
        return any(tracked in were_visible and not tracked.is_visible for tracked in self._tracks)

    def _search(self, image: ImageLike, frame: FramePixels, time: float, fine: bool) -> None:
        is_first = self._searched_at == -math.inf
        unverified = [tracked for tracked in self._tracks if not tracked.is_verified]
        by_appearance = fine and self._is_appearance_due(frame, time)
        stages: Sequence[Stage] = []
        last_stages: Sequence[Stage] = STAGES
        if not is_first:
            known = [tracked.hypothesis for tracked in self._visible() if tracked.is_verified]
            stages = fine_stages(next(self._turns)) if fine else coarse_stages(known)
            last_stages = [appearance_stage(bool(unverified))] if by_appearance else []
        photo = QueryImage(image, self._mask)

        def search(store: ReferenceStore) -> list[Hypothesis]:
            query = run_stages(Query(store, photo), stages, thorough=True)
            return resolve_conflicts(run_stages(query, last_stages))

        hypotheses = [each for each in self._catalog._ask(search) if each.is_exact]
        self._searched_at, self._fine_search_at = time, time if fine else self._fine_search_at
        self._appearance_search_at = time if by_appearance else self._appearance_search_at
        self._tracks = [tracked for tracked in self._tracks if tracked.hypothesis.label in self._catalog]

        doubts = {tracked: tracked.doubts for tracked in self._tracks if tracked.is_verified and fine}
        unmatched, unconfirmed = [], {each for each in unverified if by_appearance and each.is_visible}
        for hypothesis in hypotheses:
            tracked = next((tracked for tracked in self._tracks if tracked.is_at(hypothesis)), None)
            if tracked is None:
                unmatched.append(hypothesis)
                continue
            unconfirmed.discard(tracked)
            if tracked.is_verified and hypothesis.basis == "appearance":
                continue  # The track knows better.
            if tracked.hypothesis.label == hypothesis.label:
                tracked.confirm(hypothesis, frame, time)
            elif fine and tracked.is_ended_by(hypothesis):  # A coarse search cannot tell look-alikes apart.
                self._tracks.remove(tracked)
                unmatched.append(hypothesis)
        self._tracks = [each for each in self._tracks if not (each in unconfirmed and each.is_ended_by(None))]
        for tracked in (each for each, before in doubts.items() if each.doubts == before):
            tracked.doubts = 0  # The second search did not bear the first out.
        self._associate(unmatched, frame, time)

    def _is_appearance_due(self, frame: FramePixels, time: float) -> bool:
        """The networks look seldom beside verified tracks, and never if one of them explains the frame."""
        waited = time - self._appearance_search_at
        if not self._tracks or not all(tracked.is_verified for tracked in self._tracks):
            return waited >= FINE_SEARCH_PERIOD
        largest = max(tracked.hypothesis.area for tracked in self._tracks)
        is_explained = largest >= DEFAULTS.schedule.early_stop_area * math.prod(frame.size)
        return not is_explained and waited >= _APPEARANCE_PERIOD_BESIDE_PRINTS

    def _associate(self, unmatched: list[Hypothesis], frame: FramePixels, time: float) -> None:
        """Give each detection the id of the nearest occluded track of its label, or else a new id."""
        hidden = [tracked for tracked in self._tracks if not tracked.is_visible]
        returns = [
            (tracked.distance(hypothesis, time), tracked, hypothesis)
            for tracked, hypothesis in product(hidden, unmatched)
            if tracked.hypothesis.label == hypothesis.label
        ]
        for distance, tracked, hypothesis in sorted(returns, key=lambda entry: entry[0]):
            if distance <= _MAX_RETURN_DISTANCE and not tracked.is_visible and hypothesis in unmatched:
                tracked.confirm(hypothesis, frame, time)
                unmatched.remove(hypothesis)
        self._tracks += [ObjectTrack(next(self._ids), hypothesis, frame, time) for hypothesis in unmatched]
