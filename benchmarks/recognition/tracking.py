"""Tracking DVD covers through rendered 720p video with known truth. Making the frames is not timed."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from calibration.scenes import paste
from numpy.typing import NDArray
from PIL import Image

import whatwhere as ww
from whatwhere.geometry import outline

SIZE, FOCAL_LENGTH = (1280, 720), 1100
CAMERA = np.array([[FOCAL_LENGTH, 0, 639.5], [0, FOCAL_LENGTH, 359.5], [0, 0, 1]])
#: The covers that each clip shows, by their number.
CLIPS = {"nothing": [], "one": [3], "three": [3, 8, 3]}
LOST = 20  # pixels


def measure(data: Path, frames: int = 300) -> dict:
    """For each of the `CLIPS`, against a catalog of all covers: the speed, and how right the tracks are."""
    covers = sorted((data / "dvds" / "objects").glob("*.jpg"))
    catalog = ww.Catalog()
    catalog.add(covers)
    background = Image.open(min((data / "landmarks").glob("*/*.jpg"))).convert("RGB")
    ww.Tracker(catalog).update(np.asarray(Image.open(covers[0]).convert("RGB")))  # loads the kernels
    return {
        name: _track(catalog, _clip(background, [covers[number] for number in shown], frames))
        for name, shown in CLIPS.items()
    }


def _track(catalog: ww.Catalog, clip: Iterator[tuple[NDArray, list]]) -> dict:
    tracker, seconds, errors, wrong, identities = ww.Tracker(catalog), [], [], 0, defaultdict(set)
    for frame, truth in clip:
        start = time.perf_counter(), time.process_time()
        tracks = tracker.update(frame)
        seconds.append(np.subtract((time.perf_counter(), time.process_time()), start))
        wrong += len(tracks)
        for instance, (label, size, corners) in enumerate(truth):
            # A track's own corners leave out the white margin of a cover's picture.
            placed = {each.id: outline(each.transform, size) for each in tracks if each.label == label}
            gaps = {track: np.hypot(*(each - corners).T).mean() for track, each in placed.items()}
            errors.append(min(gaps.values(), default=np.inf))
            if errors[-1] < LOST:
                wrong -= 1
                identities[instance].add(min(gaps, key=gaps.get))
    wall, cpu = np.mean(seconds, axis=0).tolist()
    speed = {"frames_per_second": 1 / wall, "cpu_milliseconds": 1000 * cpu, "wrong_tracks": wrong}
    if not errors:
        return speed
    return speed | {
        "tracked": float(np.mean(np.less(errors, LOST))),
        "median_corner_error": float(np.median(errors)),
        "identity_switches": sum(len(ids) - 1 for ids in identities.values()),
    }


def _clip(background: Image.Image, covers: list[Path], frames: int) -> Iterator[tuple[NDArray, list]]:
    """Covers sway and turn before a panning background. Yields each frame, with their true places."""
    random = np.random.default_rng(0)
    backdrop = np.asarray(background.resize((SIZE[0] + 200, SIZE[1])))
    pictures = [np.asarray(Image.open(cover).convert("RGB")) for cover in covers]
    paces, phases = random.uniform(0.03, 0.11, (len(covers), 6)), random.uniform(0, 7, (len(covers), 6))
    noise = random.normal(0, 3, (SIZE[1] + 64, SIZE[0], 3)).astype(np.int16)
    for number in range(frames):
        left = round(100 + 100 * np.sin(number / 40))
        scene, truth = backdrop[:, left : left + SIZE[0]].copy(), []
        for place, (cover, pixels) in enumerate(zip(covers, pictures, strict=True)):
            sway = np.sin(paces[place] * number + phases[place])
            rotation = cv2.Rodrigues(sway[:3] * [0.6, 0.6, 0.4])[0]
            translation = [1.5 * (place - (len(covers) - 1) / 2), 0, 4.4] + sway[3:] * [0.2, 0.6, 0.5]
            height, width = pixels.shape[:2]
            matrix = CAMERA @ np.column_stack([rotation[:, :2], translation])
            matrix = matrix @ [[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, max(width, height)]]
            paste(scene, pixels, matrix)
            truth.append((cover.stem, (width, height), outline(matrix, (width, height))))
        grain = noise[random.integers(64) :][: SIZE[1]]
        yield cv2.add(cv2.GaussianBlur(scene, None, 0.8), grain, dtype=cv2.CV_8U), truth
