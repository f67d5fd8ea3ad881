"""A file can wait for its answers, so its tracks begin where their objects do, not at the next search."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

from whatwhere.geometry.outlines import area_of
from whatwhere.results import Track
from whatwhere.video.files import Frame
from whatwhere.video.tracker import STUDY_EVERY, Tracker

_MOST_BYTES_HELD = 400_000_000
_SAME_PLACE = 0.2  # of the object's side


def with_hindsight(tracker: Tracker, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Track]]]:
    """Each frame with its tracks, held back until the next close search has had its say."""
    held: deque[tuple[Frame, list[Track]]] = deque()  # latest first
    for frame in frames:
        tracks = tracker.update(frame.pixels, frame.time)
        shown = {track.id for track in held[0][1]} if held else set()
        for track in (track for track in tracks if track.id not in shown):
            earlier = tracker.trace_back(track, ((past.pixels, past.time) for past, _ in held))
            for traced, (_, known) in zip(earlier, held, strict=False):
                if any(_is_same(traced, other) for other in known):
                    break
                known.append(traced)
        held.appendleft((frame, tracks))
        while held and (
            frame.time - held[-1][0].time > STUDY_EVERY or len(held) * frame.pixels.nbytes > _MOST_BYTES_HELD
        ):
            yield held.pop()
    yield from reversed(held)


def _is_same(a: Track, b: Track) -> bool:
    gap = math.dist(a.corners.mean(axis=0), b.corners.mean(axis=0))
    return a.id == b.id or gap < _SAME_PLACE * math.sqrt(area_of(a.corners))
