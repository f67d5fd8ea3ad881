"""Pictures with boxes: what a detector is trained and scored on."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

#: The class of crops and boxes that name none.
UNNAMED = "object"


@dataclass(frozen=True, eq=False)
class BoxedPicture:
    """A picture and all the objects in it. One without boxes is background.

    Attributes
    ----------
    size : (width, height)
        As a viewer shows it.
    boxes : (N, 4) float64 ndarray
        ``x0, y0, x1, y1``, inside the picture, whose left edge is at -0.5.
    labels : tuple of N str
    ignored : (N,) bool ndarray
        Flagged as difficult or as a crowd: neither hit nor miss, and no background either.
    crowds : (N,) bool ndarray
        The ignored boxes that hold many objects.
    id : int, str or None
        Its id in a COCO file.
    """

    path: Path
    size: tuple[int, int]
    boxes: NDArray[np.float64] = field(repr=False)
    labels: tuple[str, ...] = field(repr=False)
    ignored: NDArray[np.bool_] = field(repr=False)
    crowds: NDArray[np.bool_] = field(repr=False)
    id: int | str | None = None


@dataclass(frozen=True, eq=False)
class BoxSet:
    """A labelled set, in an order that depends neither on where it lies nor on its format.

    Attributes
    ----------
    pictures : list of BoxedPicture
        The pictures of ``negatives/`` are among them.
    crops : dict
        For each label, the pictures of ``positives/``, each of which one object fills.
    category_ids : dict
        The id of each category of a COCO file, by its name.
    split : "train", "val", "test" or None
        The part that was taken, if the folder has several.
    """

    pictures: list[BoxedPicture] = field(repr=False)
    crops: dict[str, list[Path]] = field(default_factory=dict, repr=False)
    category_ids: dict[str, int | str] = field(default_factory=dict, repr=False)
    split: str | None = None

    @property
    def classes(self) -> list[str]:
        """The sorted labels that have a crop, or a box that is not ignored."""
        boxed = (zip(picture.labels, picture.ignored, strict=True) for picture in self.pictures)
        return sorted({label for boxes in boxed for label, ignored in boxes if not ignored} | set(self.crops))
