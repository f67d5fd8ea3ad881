"""Rotation-invariant LBP with a chi-squared nearest neighbour, taught at one angle of `brodatz_rotated`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from harness.rows import Row, Setup, Share
from PIL import Image

from features.contests.texture import skimage_lbp
from whatwhere.appearance.texture.lbp import lbp


def rows(setup: Setup) -> Iterator[Row]:
    peer = _right(setup, lambda grey: np.concatenate(skimage_lbp(grey))), "scikit-image, radii 1 to 3"
    yield Row("Rotated textures: LBP, radii 1 to 3", _right(setup, lbp), *peer)
    # These radii did best on training tiles that were turned by interpolation.
    completed = _right(setup, partial(lbp, radius=(2, 3), completed=True))
    yield Row("Rotated textures: completed LBP, radii 2 and 3", completed, *peer, target="97%")


def _right(setup: Setup, describe: Callable) -> Share:
    train, test = (
        sorted(setup.folder(f"brodatz_rotated/{part}").glob("*/*.png")) for part in ("train", "test")
    )
    test = setup.sample(test, 13)
    known, asked = (
        np.array([describe(np.array(Image.open(file))) for file in files]) for files in (train, test)
    )
    nearest = [train[((known - each) ** 2 / (known + each + 1e-12)).sum(axis=1).argmin()] for each in asked]
    return Share(sum(a.parent.name == b.parent.name for a, b in zip(nearest, test, strict=True)), len(test))
