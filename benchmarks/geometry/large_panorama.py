"""Forty views of 12 megapixels, in four rows around a full circle, rendered from one large picture.

The picture is a wall of photos from `landmarks` and `paintings`, at half the views' resolution. The views
differ in exposure, have no EXIF, and are kept in the work folder, as is the panorama. The error is the
distance in the panorama between a grid of each view's pixels and their true places, after the one rotation
that fits best.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from harness.processes import alone
from harness.rows import Note, Row, Setup, Share
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

import whatwhere as ww
from geometry.stitching_probes import saved_by_whatwhere

ROWS, COLUMNS = (-40.5, -13.5, 13.5, 40.5), 10
SIZE, FOCAL_LENGTH = np.array([4000, 3000]), 4200
_TILE, _TILES = 600, (22, 8)
_CELL = 8  # The maps are computed at every so many pixels, which is exact to a hundredth.


def rows(setup: Setup) -> Iterator[Row | Note]:
    shrink, random = 5 if setup.quick else 1, np.random.default_rng(0)
    size, focal_length = SIZE // shrink, FOCAL_LENGTH / shrink
    angles = [(360 * column / COLUMNS, pitch, 0) for pitch in ROWS for column in range(COLUMNS)]
    turns = Rotation.from_euler("YXZ", angles + random.normal(0, 1, (len(angles), 3)), degrees=True)
    folder = setup.work / f"large-panorama-{size[0]}"
    files = [folder / f"{number:02}.jpg" for number in random.permutation(len(angles))]
    if not all(file.exists() for file in files):
        folder.mkdir(exist_ok=True)
        scene = _scene(setup, _TILE // shrink)
        for file, turn in zip(files, turns, strict=True):
            view = cv2.convertScaleAbs(
                _view(scene, turn, size, focal_length), alpha=random.uniform(0.75, 1.1)
            )
            cv2.imwrite(str(file), view, [cv2.IMWRITE_JPEG_QUALITY, 90])

    ww.stitch(files[:8], scale=0.1)  # compiles the kernels
    outcome, cameras = alone(saved_by_whatwhere, files, folder.with_suffix(".jpg"))
    name = f"{len(files)} views of {size.prod() / 1e6:.2g} megapixels"
    yield Row(f"{name}: placed", Share(len(outcome.placed), len(files)), target="all")
    yield Row(f"{name}: megapixels of the panorama", outcome.pixels / 1e6)
    yield Row(f"{name}: CPU time, with saving", outcome.seconds, unit="s")
    yield Row(f"{name}: peak memory, with saving", outcome.peak, unit="MB", target="2,000 MB")
    errors = _errors(cameras, turns[[files.index(file) for file in outcome.placed]], size, focal_length)
    yield Row(f"{name}: mean error", errors.mean(), unit="px", target="1 px")
    yield Row(f"{name}: largest error", errors.max(), unit="px")


def _scene(setup: Setup, side: int) -> NDArray:
    files = [*setup.pictures("landmarks"), *setup.pictures("paintings")]
    chosen = files[: np.prod(_TILES)]
    np.random.default_rng(0).shuffle(chosen)
    tiles = [cv2.resize(cv2.imread(str(file)), (side, side), interpolation=cv2.INTER_AREA) for file in chosen]
    return np.vstack([np.hstack(tiles[at : at + _TILES[0]]) for at in range(0, len(tiles), _TILES[0])])


def _rays(turn: Rotation, points: NDArray, size: NDArray, focal_length: float) -> NDArray:
    rays = turn.apply(np.c_[points - (size - 1) / 2, np.full(len(points), focal_length)])
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _view(scene: NDArray, turn: Rotation, size: NDArray, focal_length: float) -> NDArray:
    xs, ys = ((np.arange(-1, side // _CELL + 1) + 0.5) * _CELL - 0.5 for side in size)
    x, y, z = _rays(turn, np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2), size, focal_length).T
    density, around = scene.shape[1] / (2 * np.pi), np.arctan2(x, z)
    around = around[0] + (around - around[0] + np.pi) % (2 * np.pi) - np.pi
    coarse = np.c_[around * density, np.arcsin(y) * density + len(scene) / 2].reshape(len(ys), len(xs), 2)
    fine = cv2.resize(coarse.astype(np.float32), None, fx=_CELL, fy=_CELL)[_CELL:-_CELL, _CELL:-_CELL]
    return cv2.remap(scene, fine, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _errors(cameras: list, turns: Rotation, size: NDArray, focal_length: float) -> NDArray:
    points = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 9) for side in size)), axis=-1).reshape(-1, 2)
    truths = np.concatenate([_rays(turn, points, size, focal_length) for turn in turns])
    found = []
    for camera in cameras:
        bulge = 1 + camera.distortion * np.square(points - (size - 1) / 2).sum(axis=1) * 4 / (size @ size)
        rays = np.c_[points - (size - 1) / 2, camera.focal_length * bulge] @ camera.rotation.T
        found += list(rays / np.linalg.norm(rays, axis=1, keepdims=True))
    best = Rotation.align_vectors(truths, found)[0]
    return focal_length * np.linalg.norm(best.apply(found) - truths, axis=1)
