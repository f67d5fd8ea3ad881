"""Eigenfaces and Fisherfaces: aligned pictures as points of a subspace of their pixels.

Eigenfaces are the directions in which the pictures vary most (Turk and Pentland, "Eigenfaces for
recognition", 1991). Fisherfaces are those along which classes differ most relative to the scatter within them
(Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces", PAMI 1997). Unlike the paper's, that
scatter matrix is shrunk towards the identity, or it would overfit where a class has few pictures.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, load
from whatwhere.image.resample.resize import resize
from whatwhere.learning.blas import serial_blas
from whatwhere.simd import stream_in_parallel
from whatwhere.storage.models import expect, expect_array, storable
from whatwhere.validation import check_whole

SIZE = 40, 48
_MAX_PIXELS = 128 * 128
_PCA_COMPONENTS = 150  # kept before linear discriminant analysis
_MAX_DRAWN_AXES = 24
_MAGNIFICATION = 3


@storable("subspace")
@dataclass(frozen=True, eq=False)
class Subspace:
    """The (H, W) `mean` picture, with greys in 0..1, and (K, H, W) `axes`, the most important first."""

    mean: NDArray[np.float32]
    axes: NDArray[np.float32]

    def __post_init__(self) -> None:
        expect_array(self.mean, np.float32, None, None)
        expect_array(self.axes, np.float32, None, *self.mean.shape)
        expect(self.axes.size, "a subspace has axes")

    @classmethod
    def eigenfaces(
        cls, images: Iterable[ImageLike], components: int = 50, size: tuple[int, int] = SIZE
    ) -> Self:
        """At most so many orthonormal axes, for pictures resized to `size` ``(width, height)``."""
        check_whole("components", components, 1, _MAX_PIXELS)
        faces = _faces(images, size)
        mean, axes = principal_axes(faces.reshape(len(faces), -1), components)
        return cls(mean.reshape(faces.shape[1:]), axes.reshape(-1, *faces.shape[1:]))

    @classmethod
    def fisherfaces(
        cls,
        images: Iterable[ImageLike],
        labels: ArrayLike | None,
        components: int = 50,
        size: tuple[int, int] = SIZE,
    ) -> Self:
        """As `eigenfaces`, but fewer axes than classes, along which each class spreads by about 1."""
        check_whole("components", components, 1, _MAX_PIXELS)
        faces = _faces(images, size)
        owners = np.asarray(labels)
        if owners.shape != (len(faces),) or len(np.unique(owners)) < 2:
            raise ArgumentError("Fisherfaces need a label for each picture, and two classes or more")
        rows = faces.reshape(len(faces), -1)
        mean, axes = principal_axes(rows, _PCA_COMPONENTS)
        with serial_blas():
            best = discriminant_axes((rows - mean) @ axes.T, owners)[:components] @ axes
        return cls(mean.reshape(faces.shape[1:]), best.reshape(-1, *faces.shape[1:]).astype(np.float32))

    def __call__(self, image: ImageLike) -> NDArray[np.float32]:
        """The picture's K coordinates."""
        return np.einsum("kyx,yx->k", self.axes, _resized_grey(image, self.mean.shape[::-1]) - self.mean)

    def draw(self) -> Image.Image:
        """A contact sheet of the mean and the first axes, in which mid-grey is zero."""
        from whatwhere.image.drawing import contact_sheet

        tiles = [
            self.mean,
            *(0.5 + axis / (2 * abs(axis).max() or 1) for axis in self.axes[:_MAX_DRAWN_AXES]),
        ]
        height, width = (_MAGNIFICATION * side for side in self.mean.shape)
        return contact_sheet(
            [resize(np.rint(255 * tile.clip(0, 1)).astype(np.uint8), (width, height)) for tile in tiles],
            ["mean", *map(str, range(1, len(tiles)))],
            side=max(width, height),
        )


def principal_axes(rows: NDArray, count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The mean row, and as rows at most `count` axes."""
    from sklearn.decomposition import PCA

    count = max(min(count, len(rows) - 1, rows.shape[1]), 1)
    with serial_blas(), np.errstate(invalid="ignore", divide="ignore"):  # The rows may all be the same.
        found = PCA(count, random_state=0).fit(rows)
    return found.mean_.astype(np.float32), np.ascontiguousarray(found.components_, np.float32)


def discriminant_axes(rows: NDArray, labels: NDArray) -> NDArray[np.float64]:
    """Fisher's axes as rows, with the scatter within classes shrunk by Ledoit and Wolf's rule."""
    from scipy.linalg import eigh

    classes, owners = np.unique(labels, return_inverse=True)
    means, within = means_and_covariance(rows, owners)
    centred = means - means.mean(axis=0)
    return eigh(centred.T @ centred, within)[1].T[::-1][: len(classes) - 1]


def means_and_covariance(rows: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """The mean of each class, and the shrunk covariance about them, which is never singular."""
    from sklearn.covariance import ledoit_wolf

    rows = rows.astype(np.float64)
    means = np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    covariance = ledoit_wolf(rows - means[labels], assume_centered=True)[0]
    return means, covariance + np.eye(len(covariance)) * (1e-4 * rows.var(axis=0).mean() or 1)


def _resized_grey(image: ImageLike, size: tuple[int, ...]) -> NDArray:
    """The picture resized to ``(width, height)``, in 0..1."""
    pixels = load(image, max_side=8 * max(size), share=True).pixels
    return resize(pixels, (size[0], size[1])) / np.float32(255)


def _faces(images: Iterable[ImageLike], size: tuple[int, int]) -> NDArray[np.float32]:
    if np.shape(size) != (2,):
        raise ArgumentError(f"size must be (width, height), got {size!r}")
    check_whole("the width", size[0], 1, _MAX_PIXELS)
    check_whole("the height", size[1], 1, _MAX_PIXELS // size[0])
    faces = list(stream_in_parallel(lambda image: _resized_grey(image, size), images))
    if len(faces) < 2:
        raise ArgumentError("a subspace needs two pictures or more")
    return np.array(faces)
