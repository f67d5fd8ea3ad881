"""Keypoints with their descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, load
from whatwhere.image.draw.notebook import SHOWN_SIDE, Shown


@dataclass(frozen=True, eq=False)
class Features(Shown):
    """The described keypoints of one picture, as parallel arrays. There may be none.

    Attributes
    ----------
    points : (N, 2) float32 ndarray
        ``(x, y)`` in pixels. The centre of the top-left pixel is (0, 0).
    scales : (N,) float32 ndarray
        The standard deviation, in pixels, of the blur at which each keypoint stands out.
    angles : (N,) float32 ndarray
        Radians in 0..2 pi, from the x axis towards the y axis: clockwise on a screen.
    descriptors : (N, D) ndarray
    """

    points: NDArray[np.float32]
    scales: NDArray[np.float32]
    angles: NDArray[np.float32]
    descriptors: NDArray

    def __post_init__(self) -> None:
        count = len(self.points)
        shapes = self.points.shape, self.scales.shape, self.angles.shape, self.descriptors.shape[:-1]
        if shapes != ((count, 2), (count,), (count,), (count,)):
            raise ArgumentError("points, scales, angles and descriptors must be (N, 2), (N,), (N,), (N, D)")

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, which: slice | NDArray) -> Self:
        """The keypoints that a slice, indices or a boolean array select."""
        if isinstance(which, slice):
            return type(self)(*[column[which].copy() for column in vars(self).values()])
        is_indices = isinstance(which, np.ndarray) and which.dtype.kind in "iu"
        rows = which if is_indices else np.arange(len(self))[which]
        # `take` copies rows several times faster than indexing does.
        return type(self)(*[column.take(rows, axis=0) for column in vars(self).values()])

    def without_descriptors(self) -> Self:
        """The keypoints alone, which are cheaper to select from."""
        return type(self)(self.points, self.scales, self.angles, self.descriptors[:, :0])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The features of one or more `parts`, one after another."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def _picture(self, image: ImageLike) -> Image:
        from whatwhere.image.draw.marks import with_keypoints

        picture = load(image, colour=True, max_side=SHOWN_SIDE)
        return with_keypoints(picture, self.points, self.scales, self.angles)

    def __repr__(self) -> str:
        return f"Features({len(self)} keypoints, {self.descriptors.shape[1]} values each)"


class BinaryFeatures(Features):
    """Features whose descriptors are bits, eight to a byte. They are matched by Hamming distance."""
