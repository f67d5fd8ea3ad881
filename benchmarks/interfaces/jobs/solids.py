"""Skies and meshes, rendered as the tests render them, with seeds and shapes of their own."""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import trimesh
from harness.rows import Setup
from PIL import Image
from scipy.ndimage import zoom
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

import whatwhere as ww
from interfaces.jobs import Answer, Case, Peer
from interfaces.jobs.inputs import PHOTO_SIZES, decoding, erase, fitted, in_words, kept, save_photo, scratch

sys.path.append(str(Path(__file__).parents[3] / "tests/support"))
import solid_scenes as scenes
from skies import View, random_stars, separation

POINTS, VOLUME_SIDES = (30, 200, 2000), (48, 110, 237)
_SEED = 2027


def sky(setup: Setup, size: int) -> Case:
    stars, view = random_stars(9000, _SEED), View(210, -35, 70, 25, PHOTO_SIZES[size])

    def make(path: Path) -> None:
        cv2.imwrite(str(path), view.photo(stars, _SEED, blur=0.8 + 0.6 * size))

    def is_right(answer: Answer) -> bool:
        found = answer[0]["pointing"]
        return bool(found) and separation(view[:2], (found["ra_deg"], found["dec_deg"])) < 0.05

    table = kept(setup, "stars.csv", lambda path: _save_table(path, stars, "ra_deg,dec_deg,mag"))
    photo, known = kept(setup, f"sky-{size}.png", make), ww.Sky(table)
    return Case(
        f"{in_words(view.size)}, 16 bits",
        lambda: [{"pointing": (found := known.locate(photo)) and found.to_json()}],
        ["sky", table, photo],
        is_right,
        decoding([photo]),
    )


def pose(setup: Setup, size: int) -> Case:
    random, (vertices, faces) = np.random.default_rng(_SEED), scenes.prism("steps")
    vertices *= 1.2, 0.85, 1.1
    truth, focal = scenes.random_pose(random, vertices), scenes.FOCAL * PHOTO_SIZES[size][0] / scenes.SIZE[0]

    def make(path: Path) -> None:
        pixels = scenes.photograph(
            random, vertices, faces, *truth, fitted(setup.pictures("ukbench")[0], scenes.SIZE)
        )
        save_photo(cv2.resize(pixels, PHOTO_SIZES[size], interpolation=cv2.INTER_CUBIC), path)

    stored = kept(setup, "steps.ply", ww.Mesh(vertices, faces).save)
    photo, mesh = kept(setup, f"steps-{size}.jpg", make), ww.Mesh.load(stored)
    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: [{"pose": (found := mesh.locate(photo, focal)) and found.to_json()}],
        ["mesh", "pose", stored, photo, f"--camera={focal}"],
        lambda answer: _is_turned_by(answer[0]["pose"] and answer[0]["pose"]["rotation"], truth[0]),
        decoding([photo]),
    )


def register(setup: Setup, size: int) -> Case:
    stored = kept(setup, "lump.ply", lambda path: ww.Mesh.from_slices(_slices(setup, 0), level=50).save(path))
    mesh, random = ww.Mesh.load(stored), np.random.default_rng(_SEED)
    points, rotation, _ = scenes.measure(random, mesh.vertices, mesh.faces, POINTS[size], 1)
    table = kept(setup, f"measured-{size}.csv", lambda path: _save_table(path, points, "x,y,z"))
    return Case(
        f"{len(points):,} points",
        lambda: [{"matrix": (fit := mesh.register(points)) and fit.matrix}],
        ["mesh", "register", stored, table],
        lambda answer: _is_turned_by(answer[0]["matrix"], rotation),
        Peer("nearest vertices", lambda: KDTree(mesh.vertices).query(points), True),
    )


def build(setup: Setup, size: int) -> Case:
    slices, output = _slices(setup, size), scratch(setup, "built.ply")

    def read() -> np.ndarray:
        return np.array(cv2.imreadmulti(str(slices), flags=cv2.IMREAD_UNCHANGED)[1])

    def scikit_image() -> Answer:
        trimesh.Trimesh(*marching_cubes(read(), 50.5)[:2], process=False).export(output)
        return [{}]

    return Case(
        f"{VOLUME_SIDES[size]}³ voxels",
        lambda: [ww.Mesh.from_slices(slices, level=50.5).save(output)],
        ["mesh", "build", slices, "-o", output, "--level=50.5"],
        lambda _: abs(abs(trimesh.load(output, process=False).volume) / np.sum(read() > 50) - 1) < 0.05,
        Peer("scikit-image", scikit_image),
        reset=partial(erase, output),
    )


def _slices(setup: Setup, size: int) -> Path:
    def make(path: Path) -> None:
        volume = zoom(100 * scenes.lumpy_volume(_SEED), VOLUME_SIDES[size] / VOLUME_SIDES[0], order=1)
        first, *others = map(Image.fromarray, volume.clip(0, 255).astype(np.uint8))
        first.save(path, save_all=True, append_images=others)

    return kept(setup, f"slices-{size}.tif", make)


def _save_table(path: Path, rows: np.ndarray, header: str) -> None:
    np.savetxt(path, rows, "%.6f", ",", header=header, comments="")


def _is_turned_by(matrix: list | None, rotation: np.ndarray) -> bool:
    return matrix is not None and scenes.degrees_between(np.array(matrix)[:3, :3], rotation) < 2


JOBS = {"sky": sky, "mesh pose": pose, "mesh register": register, "mesh build": build}
