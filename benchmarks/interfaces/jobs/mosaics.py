"""Aligning, stitching and stereo, on views of a wall of photos. The peers match at 1,024 pixels at most."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Setup
from numpy.typing import NDArray
from recognition.opencv_pipeline import PHOTO_KEYPOINTS, _read, match, root_sift

import whatwhere as ww
from interfaces.jobs import Answer, Case, Peer
from interfaces.jobs.inputs import PHOTO_SIZES, erase, in_words, kept, save_photo, scratch, wall
from whatwhere.geometry import transform_points

STITCHED_SIZES = (320, 240), (800, 600), (2530, 1898)
_PANS = -0.3, 0, 0.3  # radians
_TOLERANCE = 0.003  # of a photo's width


def align(setup: Setup, size: int) -> Case:
    a, b = _views(setup, PHOTO_SIZES[size], 2)
    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: [ww.align(a, b).to_json()],
        ["align", a, b],
        lambda answer: _is_aligned(answer, PHOTO_SIZES[size]),
        Peer("OpenCV", lambda: [{"matrix": _opencv_homography(a, b, is_refined=False)}]),
    )


def register(setup: Setup, size: int) -> Case:
    """Each also draws the first picture in the second's frame, and saves that."""
    (a, b), output = _views(setup, PHOTO_SIZES[size], 2), scratch(setup, "warped.jpg")

    def python() -> Answer:
        registration = ww.register(a, b)
        registration.warped().convert("RGB").save(output, quality=95)
        return [registration.to_json()]

    def opencv() -> Answer:
        matrix = _opencv_homography(a, b, is_refined=True)
        cv2.imwrite(str(output), cv2.warpPerspective(cv2.imread(str(a)), matrix, PHOTO_SIZES[size]))
        return [{"matrix": matrix}]

    return Case(
        in_words(PHOTO_SIZES[size]),
        python,
        ["align", a, b, "-o", output],
        lambda answer: _is_aligned(answer, PHOTO_SIZES[size]),
        Peer("OpenCV's ECC", opencv),
        reset=partial(erase, output),
    )


def stitch(setup: Setup, size: int) -> Case:
    files, output = _views(setup, STITCHED_SIZES[size], 3), scratch(setup, "panorama.jpg")

    def python() -> Answer:
        (panorama := ww.stitch(files)).save(output)
        return [{"used": panorama.used, "size": panorama.image.shape[1::-1]}]

    def opencv() -> Answer:
        stitcher = cv2.Stitcher.create()
        has_failed, image = stitcher.stitch([cv2.imread(str(file)) for file in files])
        if has_failed:
            return [{"used": []}]
        cv2.imwrite(str(output), image)
        return [{"used": stitcher.component(), "size": image.shape[1::-1]}]

    return Case(
        f"3 of {in_words(STITCHED_SIZES[size])}",
        python,
        ["stitch", *files, "-o", output],
        lambda answer: (
            len(answer[0]["used"]) == 3 and 1.4 < answer[0]["size"][0] / STITCHED_SIZES[size][0] < 2.2
        ),
        Peer("OpenCV's Stitcher", opencv),
        reset=partial(erase, output),
    )


def stereo(setup: Setup, size: int) -> Case:
    """The right view is the left one, shifted along its rows by a smooth relief."""
    width, height = PHOTO_SIZES[size]

    def make(folder: Path) -> None:
        left, relief = _wall(setup, (width, height)), np.random.default_rng(0).random((4, 5), np.float32)
        rows, columns = np.indices((height, width), np.float32)
        columns += cv2.resize(relief, (width, height), interpolation=cv2.INTER_CUBIC) * width / 25
        save_photo(left, folder / "left.jpg")
        save_photo(cv2.remap(left, columns, rows, cv2.INTER_LINEAR), folder / "right.jpg")

    def opencv() -> Answer:
        (_, scale), _, *points = _opencv_matches(left, right)
        fundamental, inliers = cv2.findFundamentalMat(*points, cv2.USAC_ACCURATE, 1.0, 0.9999)
        agreeing = (each[inliers.ravel() > 0] for each in points)
        cv2.stereoRectifyUncalibrated(*agreeing, fundamental, (round(width / scale), round(height / scale)))
        return [{"fundamental": fundamental / np.outer([scale, scale, 1], [scale, scale, 1])}]

    def is_right(answer: Answer) -> bool:
        """Each point's epipolar line is its own row."""
        if (fundamental := answer[0].get("fundamental")) is None:
            return False
        points = np.insert(_grid(PHOTO_SIZES[size]), 2, 1, axis=1)
        lines = points @ np.transpose(fundamental)
        return np.mean(abs((lines * points).sum(axis=1)) / np.hypot(*lines.T[:2])) < _TOLERANCE * width

    left, right = sorted(kept(setup, f"stereo-{size}", make).iterdir())
    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: [{"fundamental": ww.stereo(left, right).fundamental}],
        ["stereo", left, right],
        is_right,
        Peer("OpenCV", opencv),
    )


def _wall(setup: Setup, size: tuple[int, int]) -> NDArray:
    return wall(setup.pictures("books/queries") + setup.pictures("dvds/queries")[::3], size)


def _turn(size: tuple[int, int], pan: float) -> NDArray:
    """From the view straight ahead to that of a camera which panned, and rolled a little."""
    camera = np.array([[size[0], 0, size[0] / 2], [0, size[0], size[1] / 2], [0, 0, 1]])
    return camera @ cv2.Rodrigues(np.array([0, pan, pan / 10]))[0] @ np.linalg.inv(camera)


def _views(setup: Setup, size: tuple[int, int], count: int) -> list[Path]:
    def make(folder: Path) -> None:
        margin = np.array([size[0] // 2, size[1] // 6])
        scene = _wall(setup, tuple((size + 2 * margin).tolist()))
        for number, pan in enumerate(_PANS[:count]):
            matrix = _turn(size, pan) @ [[1, 0, -margin[0]], [0, 1, -margin[1]], [0, 0, 1]]
            save_photo(cv2.warpPerspective(scene, matrix, size), folder / f"{number}.jpg")

    return sorted(kept(setup, f"views-{size[0]}-{count}", make).iterdir())


def _grid(size: tuple[int, int]) -> NDArray:
    return np.mgrid[0.4:0.9:4j, 0.2:0.8:4j].reshape(2, -1).T * size


def _is_aligned(answer: Answer, size: tuple[int, int]) -> bool:
    if (matrix := answer[0]["matrix"]) is None:
        return False
    in_a = transform_points(_turn(size, _PANS[0]), _grid(size))
    return np.hypot(*(transform_points(np.array(matrix), in_a) - _grid(size)).T).mean() < _TOLERANCE * size[0]


def _opencv_matches(a: Path, b: Path) -> tuple:
    """Each picture as it was read and how far it shrank, and then the matching points in each."""
    read = _read(a), _read(b)
    (in_a, of_a), (in_b, of_b) = (root_sift(grey, PHOTO_KEYPOINTS) for grey, _ in read)
    pairs = match(of_a, of_b)
    return *read, in_a[pairs[:, 0]], in_b[pairs[:, 1]]


def _opencv_homography(a: Path, b: Path, is_refined: bool) -> NDArray:
    (grey_a, scale), (grey_b, _), *points = _opencv_matches(a, b)
    matrix = np.float32(cv2.findHomography(*points, cv2.USAC_MAGSAC, 3.0)[0])
    if is_refined:
        criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-5
        matrix = cv2.findTransformECC(grey_a, grey_b, matrix, cv2.MOTION_HOMOGRAPHY, criteria, None, 5)[1]
    return matrix * np.outer([scale, scale, 1], [1 / scale, 1 / scale, 1])


JOBS = {"align": align, "register": register, "stitch": stitch, "stereo": stereo}
