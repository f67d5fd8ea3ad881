"""The rows of `pose.py` and `tracking.py`, which render their own views with known truth."""

from collections.abc import Iterator

from harness.rows import Row, Setup, Share
from harness.timing import on_threads

from recognition import pose, tracking


def rows(setup: Setup) -> Iterator[Row]:
    for name in "dvds", "landmarks":
        setup.folder(name)
    yield from _poses(setup)
    yield from _tracks(setup)


def _poses(setup: Setup) -> Iterator[Row]:
    figures, peer = pose.measure(setup.data, 2 if setup.quick else 100), "OpenCV solvePnP"
    both, views = (figures["whatwhere"], figures["opencv"]), figures["views"]
    yield Row("Pose: median error of rotation", *(each["median_degrees"] for each in both), peer, "°", "1°")
    yield Row("Pose: median error of position", *(each["median_percent"] for each in both), peer, "%", "1%")
    close = (Share(round(each["within_target"] * views), views) for each in both)
    yield Row("Pose: within 1° and 1%", *close, peer)


def _tracks(setup: Setup) -> Iterator[Row]:
    clips = on_threads(2, tracking.measure)(setup.data, 6 if setup.quick else 300)
    for clip, figures in clips.items():
        name = f"Tracking {clip} in 720p, two threads"
        yield Row(f"{name}: frames a second", figures["frames_per_second"], target="100")
        yield Row(f"{name}: wrong tracks", figures["wrong_tracks"])
        if "tracked" in figures:
            yield Row(f"{name}: instances tracked", 100 * figures["tracked"], unit="%")
            yield Row(f"{name}: identity switches", figures["identity_switches"])
