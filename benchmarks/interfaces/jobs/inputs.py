"""What the jobs' inputs are made of, and where they are kept."""

import shutil
from collections.abc import Callable, Iterable
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Setup
from numpy.typing import NDArray
from PIL import Image, ImageOps

from interfaces.jobs import Peer

PHOTO_SIZES = (320, 240), (1280, 960), (4048, 3036)
_LARGEST_TILE = 640


def kept(setup: Setup, name: str, make: Callable[[Path], object]) -> Path:
    """A file in the work folder, or a folder if the name has no suffix. Only the first run calls `make`."""
    if not (path := setup.work / "jobs" / name).exists():
        draft = scratch(setup, f"draft-{name}")
        erase(draft)
        if not draft.suffix:
            draft.mkdir()
        make(draft)
        draft.rename(path)
    return path


def scratch(setup: Setup, name: str) -> Path:
    """Where a job may write."""
    (folder := setup.work / "jobs/scratch").mkdir(parents=True, exist_ok=True)
    return folder / name


def erase(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def in_words(size: tuple[int, int]) -> str:
    return "{} x {}".format(*size)


def fitted(file: Path, size: tuple[int, int]) -> NDArray:
    with Image.open(file) as image:
        return np.array(ImageOps.fit(image.convert("RGB"), size))


def wall(files: Iterable[Path], size: tuple[int, int]) -> NDArray:
    """Photos side by side, so that a large picture is as detailed as a small one."""
    width = min(_LARGEST_TILE, size[0] // 2)
    height, canvas = width * 3 // 4, Image.new("RGB", size)
    for corner, file in zip(product(range(0, size[0], width), range(0, size[1], height)), cycle(files)):
        canvas.paste(Image.fromarray(fitted(file, (width, height))), corner)
    return np.array(canvas)


def save_photo(pixels: NDArray, path: Path) -> None:
    """With a sensor's noise, so that it takes as long to decode as a camera's file."""
    noise = np.random.default_rng(int(pixels[0].sum())).integers(-3, 4, pixels.shape, np.int8)
    Image.fromarray(cv2.add(pixels, noise, dtype=cv2.CV_8U)).save(path, quality=90)


def decoding(files: Iterable[Path]) -> Peer:
    files = list(files)
    return Peer("decoding", lambda: sum(cv2.imread(str(f), cv2.IMREAD_UNCHANGED).size for f in files), True)
