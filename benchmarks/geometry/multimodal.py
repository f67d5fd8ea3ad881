"""`align` across sensors and times: the pairs as they come, turned, and mixed up."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Note, Row, Setup, Share
from numpy.typing import NDArray
from PIL import Image

import whatwhere as ww
from geometry.alignment import Pair, pairs_in

_TOLERANCE = 5.0  # pixels


def rows(setup: Setup) -> Iterator[Row | Note]:
    pairs = list(pairs_in(setup.folder("multimodal")))
    cv2.setNumThreads(1)
    ww.set_threads(1)
    _ours(pairs[0].a, pairs[0].b)  # to load the kernels
    angles = np.random.default_rng(0).uniform(20, 340, len(pairs))
    turned = [_turned(pair, angle, setup.work) for pair, angle in zip(pairs, angles, strict=True)]
    for title, chosen in ("as they come", setup.sample(pairs)), ("turned", setup.sample(turned)):
        (errors, seconds), (peer_errors, peer_seconds) = (
            _measured(each, chosen) for each in (_ours, _opencv)
        )
        for half, start in ("tuned on", 0), ("held out", 1):
            both = (
                Share(int((each[start::2] < _TOLERANCE).sum()), len(each[start::2]))
                for each in (errors, peer_errors)
            )
            yield Row(f"Pairs {title}, {half}: within {_TOLERANCE:g} px", *both, "OpenCV")
        medians = (1000 * float(np.median(each)) for each in (seconds, peer_seconds))
        yield Row(f"Pairs {title}: median time", *medians, "OpenCV", "ms")
        yield Row(
            f"Pairs {title}: no slower than OpenCV", Share(int((seconds <= peer_seconds).sum()), len(chosen))
        )
        for pair, error in zip(chosen, errors, strict=True):
            if error >= _TOLERANCE:
                yield Note(
                    f"{pair.a.parent.name}, {title}: "
                    + ("refused" if np.isinf(error) else f"{error:.1f} px off")
                )

    # Neighbours in the list come from the same two sensors, and so are the hardest to tell apart.
    strangers = setup.sample(
        [(pair.a, pairs[(at + step) % len(pairs)].b) for at, pair in enumerate(pairs) for step in (-1, 1)]
    )
    yield Row(
        "Unrelated pairs aligned",
        Share(sum(_ours(a, b) is not None for a, b in strangers), len(strangers)),
        target="0",
    )
    ww.set_threads(None)


def _turned(pair: Pair, degrees: float, work: Path) -> Pair:
    with Image.open(pair.b) as image:
        turned, middle = (
            image.rotate(degrees, Image.Resampling.BICUBIC, expand=True),
            np.subtract(image.size, 1) / 2,
        )
    turned.save(path := work / f"{pair.b.parent.name}_turned.jpg", quality=95)
    turn = np.vstack([cv2.getRotationMatrix2D(tuple(middle), degrees, 1), (0, 0, 1)])
    turn[:2, 2] += np.subtract(turned.size, 1) / 2 - middle
    return Pair(pair.a, path, turn @ pair.truth)


def _measured(align: Callable[[Path, Path], NDArray | None], pairs: list[Pair]) -> NDArray:
    figures = []
    for pair in pairs:
        start = time.process_time()
        matrix = align(pair.a, pair.b)
        seconds = time.process_time() - start
        figures.append((pair.errors(matrix)[1], seconds))
    return np.transpose(figures)


def _ours(a: Path, b: Path) -> NDArray | None:
    alignment = ww.align(a, b)
    return alignment.matrix if alignment else None


def _opencv(a: Path, b: Path) -> NDArray | None:
    """SIFT with its defaults, which is quicker than the settings of `alignment.py`."""
    sift = cv2.SIFT_create()
    (in_a, of_a), (in_b, of_b) = (
        sift.detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None) for path in (a, b)
    )
    if min(len(in_a), len(in_b)) < 4:
        return None
    matches = [
        best
        for best, second in cv2.BFMatcher().knnMatch(of_a, of_b, k=2)
        if best.distance < 0.8 * second.distance
    ]
    if len(matches) < 4:
        return None
    points = np.float32([(in_a[each.queryIdx].pt, in_b[each.trainIdx].pt) for each in matches])
    return cv2.findHomography(points[:, 0], points[:, 1], cv2.USAC_MAGSAC, 3.0)[0]
