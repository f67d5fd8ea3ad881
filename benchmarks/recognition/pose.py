"""Poses of DVD covers in rendered views with known truth, beside OpenCV's SIFT and solvePnP."""

import io
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from calibration.scenes import paste
from numpy.typing import NDArray
from PIL import Image

import whatwhere as ww

WIDTH = 0.19  # metres, of a cover's picture
SIZE, FOCAL_LENGTH = (1600, 1200), 1400.0
CAMERA = np.array([[FOCAL_LENGTH, 0, (SIZE[0] - 1) / 2], [0, FOCAL_LENGTH, (SIZE[1] - 1) / 2], [0, 0, 1]])
DISTANCES, STEEPEST = (0.35, 0.9), np.radians(60)
MISSED = 180.0, 100.0


def measure(data: Path, views: int = 100) -> dict:
    """For "whatwhere" and "opencv": median errors, and the share within 1 degree and 1% of the distance."""
    covers = sorted((data / "dvds" / "objects").glob("*.jpg"))[:views]
    catalog = ww.Catalog()
    catalog.add(covers)
    errors: dict[str, list] = {"whatwhere": [], "opencv": []}
    extra_seconds = []
    for cover, photo, *truth in _views(covers, sorted((data / "landmarks").glob("*/*.jpg")), views):
        start = time.process_time()
        catalog.find(photo)
        middle = time.process_time()
        found = catalog.find(photo, camera=FOCAL_LENGTH, width=WIDTH)
        extra_seconds.append(time.process_time() - 2 * middle + start)
        poses = [(each.pose.rotation, each.pose.translation) for each in found if each.label == cover.stem]
        errors["whatwhere"].append(_errors(*poses[0], *truth) if poses else MISSED)
        errors["opencv"].append(_errors(*pose, *truth) if (pose := _opencv(cover, photo)) else MISSED)
    return {"views": views, "extra_milliseconds": 1000 * float(np.median(extra_seconds))} | {
        name: _summary(*np.transpose(rows)) for name, rows in errors.items()
    }


def _views(covers: list[Path], backgrounds: list[Path], count: int) -> Iterator[tuple]:
    """Each view's cover, JPEG, rotation and translation."""
    random = np.random.default_rng(0)
    for view in range(count):
        cover = covers[view % len(covers)]
        pixels = np.asarray(Image.open(cover).convert("RGB"))
        axis, roll = random.uniform(0, 2 * np.pi, 2)
        tilt = random.uniform(0, STEEPEST) * np.array([np.cos(axis), np.sin(axis), 0])
        rotation = cv2.Rodrigues(tilt)[0] @ cv2.Rodrigues(np.array([0, 0, roll]))[0]
        translation = random.uniform(*DISTANCES) * np.array([*random.uniform(-0.15, 0.15, 2), 1])
        to_photo = CAMERA @ np.column_stack([rotation[:, :2], translation]) @ _to_object(pixels)

        scene = np.array(Image.open(random.choice(backgrounds)).convert("RGB").resize(SIZE))
        paste(scene, pixels, to_photo)
        light = cv2.resize(random.uniform(0.6, 1.1, (3, 3)).astype(np.float32), SIZE)[..., None]
        scene = cv2.GaussianBlur(scene * light, None, random.uniform(0.6, 1.4))
        scene += random.standard_normal((*SIZE[::-1], 1), np.float32) * random.uniform(2, 5)
        file = io.BytesIO()
        Image.fromarray(scene.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=80)
        yield cover, file.getvalue(), rotation, translation


def _to_object(pixels: NDArray) -> NDArray:
    height, width = pixels.shape[:2]
    return np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, width / WIDTH]])


def _opencv(cover: Path, photo: bytes) -> tuple[NDArray, NDArray] | None:
    """It is told which cover shows."""
    greys = [np.asarray(Image.open(file).convert("L")) for file in (cover, io.BytesIO(photo))]
    (a, in_a), (b, in_b) = (cv2.SIFT_create().detectAndCompute(grey, None) for grey in greys)
    pairs = [m for m, n in cv2.BFMatcher().knnMatch(in_a, in_b, 2) if m.distance < 0.8 * n.distance]
    source, target = np.array([a[m.queryIdx].pt for m in pairs]), np.array([b[m.trainIdx].pt for m in pairs])
    if len(pairs) < 4 or (inliers := cv2.findHomography(source, target, cv2.USAC_MAGSAC)[1] > 0).sum() < 4:
        return None
    on_object = cv2.perspectiveTransform(source[inliers[:, 0]][None], _to_object(greys[0]))[0]
    problem = np.pad(on_object, ((0, 0), (0, 1))), target[inliers[:, 0]], CAMERA, None
    turn, shift = cv2.solvePnPRefineLM(*problem, *cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_IPPE)[1:])
    return cv2.Rodrigues(turn)[0], shift.ravel()


def _errors(rotation: NDArray, translation: NDArray, true_rotation: NDArray, true_translation: NDArray):
    """In degrees, and in percent of the distance."""
    turn = np.linalg.norm(cv2.Rodrigues(rotation @ true_rotation.T)[0])
    shift = np.linalg.norm(translation - true_translation) / np.linalg.norm(true_translation)
    return np.degrees(turn), 100 * shift


def _summary(degrees: NDArray, percents: NDArray) -> dict:
    return {
        "median_degrees": float(np.median(degrees)),
        "median_percent": float(np.median(percents)),
        "within_target": float(((degrees <= 1) & (percents <= 1)).mean()),
    }
