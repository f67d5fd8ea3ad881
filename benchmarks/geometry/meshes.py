"""Poses of 3D models with known truth: from edges, from matches, and from points measured on the surface."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Row, Setup, Share
from harness.timing import in_turns_on_processor
from PIL import Image

import whatwhere as ww

sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
import solid_scenes as scenes

_CAMERA = np.array([[scenes.FOCAL, 0, 319.5], [0, scenes.FOCAL, 239.5], [0, 0, 1]])


def rows(setup: Setup) -> Iterator[Row]:
    count = 4 if setup.quick else 40
    # The design was settled on three of the five shapes, and on other backgrounds.
    meshes = [ww.Mesh(*scenes.prism(name)) for name in scenes.OUTLINES] * count
    yield from _from_edges(meshes[:count], setup.pictures("landmarks")[::2])
    yield from _from_matches(meshes[:count])
    for points, part in (50, 1), (200, 0.3):
        yield from _from_surface(count // 2, points, part)


def _errors(name: str, found: list, truths: list, peer: list | None = None) -> Iterator[Row]:
    def degrees(rotations: list) -> np.ndarray:
        pairs = zip(rotations, truths, strict=True)
        return np.array(
            [np.inf if each is None else scenes.degrees_between(each, truth) for each, truth in pairs]
        )

    sides = [degrees(side) for side in (found, peer) if side is not None]
    against = "OpenCV" if peer else ""
    yield Row(
        f"{name}: within 1 degree", *(Share(sum(side < 1), len(side)) for side in sides), against=against
    )
    yield Row(f"{name}: median error, degrees", *map(np.median, sides), against=against, target="1")
    yield Row(f"{name}: answered, but over 5 degrees off", sum(np.isfinite(sides[0]) & (sides[0] > 5)))


def _from_edges(meshes: list[ww.Mesh], files: list[Path]) -> Iterator[Row]:
    random, photos, truths, empty = np.random.default_rng(100), [], [], []
    for mesh, file in zip(meshes, files, strict=False):
        background, truth = (
            np.array(Image.open(file).resize(scenes.SIZE)),
            scenes.random_pose(random, mesh.vertices),
        )
        photos.append((mesh, scenes.photograph(random, mesh.vertices, mesh.faces, *truth, background)))
        truths.append(truth[0])
        empty.append(mesh.locate(background, scenes.FOCAL))
    (runs,) = in_turns_on_processor([lambda pair: pair[0].locate(pair[1], scenes.FOCAL)], photos)
    yield from _errors("Pose from edges", [pose and pose.rotation for pose in runs.answers], truths)
    yield Row(
        "Pose from edges: found where absent", Share(sum(pose is not None for pose in empty), len(empty))
    )
    yield Row("Pose from edges: time", runs.median, unit="ms")


def _from_matches(meshes: list[ww.Mesh]) -> Iterator[Row]:
    random, cases, truths, blank = np.random.default_rng(101), [], [], np.zeros(scenes.SIZE[::-1], np.uint8)
    for mesh in meshes:
        points, truth = mesh.samples(60)[0], scenes.random_pose(random, mesh.vertices)
        pixels = scenes.project(points, *truth) + random.normal(0, 1, (60, 2))
        pixels[::2] = random.uniform(0, scenes.SIZE, (30, 2))
        cases.append((mesh, points, pixels))
        truths.append(truth[0])
    ours, peer = in_turns_on_processor(
        [
            lambda case: case[0].pose_from_matches(blank, *case[1:], scenes.FOCAL).rotation,
            lambda case: cv2.Rodrigues(cv2.solvePnPRansac(*case[1:], _CAMERA, None, reprojectionError=4)[1])[
                0
            ],
        ],
        cases,
    )
    yield from _errors("Pose from 60 matches, half wrong", ours.answers, truths, peer.answers)
    yield Row("Pose from matches: time", ours.median, peer.median, "OpenCV", "ms")


def _from_surface(count: int, points: int, part: float) -> Iterator[Row]:
    random, cases, truths = np.random.default_rng(102), [], []
    for seed in range(count):
        mesh = ww.Mesh.from_slices(scenes.lumpy_volume(100 + seed), level=0.5)
        measured, rotation, _ = scenes.measure(random, mesh.vertices, mesh.faces, points, part)
        cases.append((mesh, measured))
        truths.append(rotation)
    (runs,) = in_turns_on_processor([lambda case: case[0].register(case[1])], cases)
    name = f"Registration to {points} points on {part:.0%} of the surface"
    yield from _errors(name, [fit and fit.matrix[:3, :3] for fit in runs.answers], truths)
    yield Row(f"{name}: time", runs.median, unit="ms")
