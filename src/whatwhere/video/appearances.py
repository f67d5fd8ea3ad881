"""When each object appears in a video file, and when it leaves.

Frames are buffered, so that a new track can be traced back from the search that found it to its first frame.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from whatwhere.catalog.catalog import Catalog
from whatwhere.errors import ArgumentError
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.image.drawing import SIGNATURE, draw_detections
from whatwhere.results import Track
from whatwhere.video.io import VideoFrame, read_frames, writing
from whatwhere.video.tracker import FINE_SEARCH_PERIOD, Tracker

_MAX_BUFFER_BYTES = 400_000_000
_MAX_CENTRE_DISTANCE = 0.2  # of the object's side, between two tracks at the same place


class Sighting(NamedTuple):
    """A `track` in one `frame`, counted from 0, at a `time` in seconds."""

    frame: int
    time: float
    track: Track

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        place = {name: value for name, value in self.track.to_json().items() if name not in ("id", "label")}
        return {"frame": self.frame, "time": round(self.time, 3)} | place


@dataclass(frozen=True)
class Appearance:
    """One instance's stay in a video. It has `sightings` for all frames but those in which it is hidden."""

    id: int
    label: str
    sightings: list[Sighting] = field(default_factory=list, repr=False)

    @property
    def start(self) -> float:
        """When it first shows, in seconds."""
        return self.sightings[0].time

    @property
    def end(self) -> float:
        """When it last shows, in seconds."""
        return self.sightings[-1].time

    @property
    def score(self) -> float:
        """The best score of its sightings."""
        return max(sighting.track.score for sighting in self.sightings)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {
            "id": self.id,
            "label": self.label,
            "score": round(self.score, 4),
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "sightings": [sighting.to_json() for sighting in self.sightings],
        }


def track_video(
    catalog: Catalog,
    video: str | os.PathLike,
    *,
    draw: str | os.PathLike | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> list[Appearance]:
    """Every appearance of a catalog's objects in a video file, earliest first.

    Parameters
    ----------
    draw : path, optional
        An MP4 file to write, with the tracks drawn.
    progress : function of ``(done, total)``, optional
        Called for each frame. The total is an estimate.
    **options
        Those of `Tracker`.

    Raises
    ------
    ImageError
        If the file is damaged or holds no video.
    """
    if draw is not None and Path(draw).exists() and Path(video).exists() and Path(draw).samefile(video):
        raise ArgumentError(f"{os.fsdecode(draw)}: the drawing would replace its video")
    tracker = Tracker(catalog, **options)
    appearances: dict[int, Appearance] = {}
    output = nullcontext() if draw is None else writing(Path(draw), SIGNATURE)
    with closing(read_frames(Path(video))) as frames, output as write:
        for number, (frame, tracks) in enumerate(_track_backwards(tracker, frames)):
            for track in tracks:
                appearance = appearances.setdefault(track.id, Appearance(track.id, track.label))
                appearance.sightings.append(Sighting(number, frame.time, track))
            if write:
                write(draw_detections(frame.pixels, tracks), frame.time)
            if progress:
                progress(number + 1, frame.total)
    return list(appearances.values())


def _track_backwards(
    tracker: Tracker, frames: Iterable[VideoFrame]
) -> Iterator[tuple[VideoFrame, list[Track]]]:
    """Yield each frame with its tracks, late enough to include those that the next fine search finds."""
    buffer: deque[tuple[VideoFrame, list[Track]]] = deque()  # latest first
    for frame in frames:
        tracks = tracker.update(frame.pixels, frame.time)
        shown = {track.id for track in buffer[0][1]} if buffer else set()
        for track in (track for track in tracks if track.id not in shown):
            earlier = tracker.trace_back(track, ((past.pixels, past.time) for past, _ in buffer))
            for traced, (_, known) in zip(earlier, buffer, strict=False):
                if any(_is_same(traced, other) for other in known):
                    break
                known.append(traced)
        buffer.appendleft((frame, tracks))
        while buffer and (
            frame.time - buffer[-1][0].time > FINE_SEARCH_PERIOD
            or len(buffer) * frame.pixels.nbytes > _MAX_BUFFER_BYTES
        ):
            yield buffer.pop()
    yield from reversed(buffer)


def _is_same(a: Track, b: Track) -> bool:
    gap = math.dist(a.corners.mean(axis=0), b.corners.mean(axis=0))
    return a.id == b.id or gap < _MAX_CENTRE_DISTANCE * math.sqrt(area_of(a.corners))
