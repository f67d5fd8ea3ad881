"""The answers that several parts of whatwhere give."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Detection:
    """One instance of an object in a picture.

    Attributes
    ----------
    label : str
    score : float
        How sure the answer is, in 0..1, with one meaning for every object and catalog size.
    corners : (4, 2) ndarray
        The outline as ``(x, y)``, clockwise from the reference's top-left. It may leave the picture.
    transform : (3, 3) ndarray
        Maps pixels of the reference, at its original size, to pixels of the picture.
    mirrored : bool
        Whether this is a mirror image of the object. Its corners then run anticlockwise.
    """

    label: str
    score: float
    corners: NDArray[np.float64] = field(repr=False)
    transform: NDArray[np.float64] = field(repr=False)
    mirrored: bool = False

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The upright box ``(x0, y0, x1, y1)`` around the outline."""
        (x0, y0), (x1, y1) = self.corners.min(axis=0).tolist(), self.corners.max(axis=0).tolist()
        return x0, y0, x1, y1

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {
            "label": self.label,
            "score": round(self.score, 4),
            "box": [round(edge, 2) for edge in self.box],
            "corners": self.corners.round(2).tolist(),
        } | ({"mirrored": True} if self.mirrored else {})


@dataclass(frozen=True)
class Hit:
    """One entry of a ranking. A higher `score` is better."""

    label: str
    score: float

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"label": self.label, "score": round(self.score, 4)}
