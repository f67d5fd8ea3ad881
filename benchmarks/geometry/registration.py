"""`register` on known sub-pixel warps beside OpenCV's ECC, and on `homogr`."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from harness.rows import Row, Setup, Share, skippable
from harness.timing import in_turns_on_processor
from numpy.typing import NDArray

import whatwhere as ww
from geometry import alignment
from whatwhere.geometry import transform_points

_SIZE = 400, 300
_GRID = np.mgrid[40:361:40, 30:271:30].reshape(2, -1).T
_PEER = "`findTransformECC`"


class Warp(NamedTuple):
    a: NDArray
    b: NDArray
    truth: NDArray

    def error(self, matrix: NDArray) -> float:
        return np.hypot(*(transform_points(matrix, _GRID) - transform_points(self.truth, _GRID)).T).mean()


def rows(setup: Setup) -> Iterator[Row]:
    yield from skippable("known warps", _known_warps(setup))
    pairs = list(alignment.pairs_in(setup.folder("homogr")))
    errors = np.array(
        [[_errors(pair, rival) for pair in pairs] for rival in (_registered, alignment._opencv)]
    )
    for at, where in enumerate(["at the corners", "over the shared area", "at the annotated points"]):
        within = (Share(int((each < 3).sum()), len(pairs)) for each in errors[..., at])
        yield Row(f"`homogr`: registered within 3 px {where}", *within, "OpenCV", target="8")
    yield Row("`homogr`: median error at the annotated points", *np.median(errors[..., 2], 1), "OpenCV", "px")


def _known_warps(setup: Setup) -> Iterator[Row]:
    photos = setup.sample(sorted(setup.folder("oxford").glob("*/1.jpg")) * 3)
    for name, is_hard in ("noise", False), ("uneven light and a fifth hidden", True):
        warps = [_warp(cv2.imread(str(path), 0), seed, is_hard) for seed, path in enumerate(photos)]
        runs = in_turns_on_processor(
            [lambda w: ww.register(w.a, w.b).matrix, _ecc, lambda w: ww.align(w.a, w.b).matrix], warps
        )
        ours, peer, start = ([w.error(m) for w, m in zip(warps, each.answers, strict=True)] for each in runs)
        yield Row(f"Known warps, {name}: median error", np.median(ours), np.median(peer), _PEER, "px")
        yield Row(f"Known warps, {name}: worst error", max(ours), max(peer), _PEER, "px")
        yield Row(f"Known warps, {name}: median error of `align` alone", np.median(start), unit="px")
        yield Row(f"Known warps, {name}: time", runs[0].median, runs[1].median, f"SIFT and {_PEER}", "ms")


def _warp(photo: NDArray, seed: int, is_hard: bool) -> Warp:
    """Both views are drawn at twice their size and halved, as a sensor would."""
    random, halving = np.random.default_rng(seed), np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])
    frame, views, matrices = np.float32([[0, 0], [800, 0], [800, 600], [0, 600]]), [], []
    for _ in range(2):
        corners = (frame / (800, 600) * 0.84 + 0.08 + random.uniform(-0.07, 0.07, (4, 2))) * photo.shape[::-1]
        matrix = cv2.getPerspectiveTransform(np.float32(corners), frame)
        large = cv2.warpPerspective(np.float32(photo), matrix, (800, 600), flags=cv2.INTER_CUBIC)
        views.append(cv2.resize(large, _SIZE, interpolation=cv2.INTER_AREA))
        matrices.append(halving @ matrix)
    if is_hard:
        views[1] = views[1] * np.linspace(0.5, 0.9, _SIZE[0]) + 25
        x, y = random.integers(0, (240, 150))
        views[1][y : y + 150, x : x + 160] = photo[:160, :150].T
    a, b = ((view + random.normal(0, 2, view.shape)).round().clip(0, 255).astype(np.uint8) for view in views)
    return Warp(a, b, matrices[1] @ np.linalg.inv(matrices[0]))


def _ecc(warp: Warp) -> NDArray:
    """From the homography of OpenCV's SIFT matches."""
    (in_a, of_a), (in_b, of_b) = (cv2.SIFT_create(1000).detectAndCompute(image, None) for image in warp[:2])
    matches = [a for a, b in cv2.BFMatcher().knnMatch(of_a, of_b, k=2) if a.distance < 0.8 * b.distance]
    points = np.float32([(in_a[m.queryIdx].pt, in_b[m.trainIdx].pt) for m in matches])
    start = np.float32(cv2.findHomography(points[:, 0], points[:, 1], cv2.USAC_MAGSAC, 3.0)[0])
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-5
    return cv2.findTransformECC(warp.a, warp.b, start, cv2.MOTION_HOMOGRAPHY, criteria, None, 5)[1]


def _registered(a: object, b: object) -> NDArray | None:
    registration = ww.register(a, b)
    return registration and registration.matrix


def _errors(pair: alignment.Pair, rival: object) -> tuple[float, float, float]:
    matrix, points = (
        rival(pair.a, pair.b),
        np.loadtxt(pair.a.with_name("points.csv"), delimiter=",", skiprows=1),
    )
    if matrix is None:
        return np.inf, np.inf, np.inf
    return *pair.errors(matrix), np.hypot(*(transform_points(matrix, points[:, :2]) - points[:, 2:]).T).mean()
