"""The answers that several parts of whatwhere give."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: Is told ``(done, total)`` as a long job goes on.
Progress: TypeAlias = Callable[[int, int], object]
#: ``(x0, y0, x1, y1)``
Box: TypeAlias = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Pose:
    """Where an object stands: its point ``p`` lies at ``rotation @ p + translation`` before the camera.

    The camera's x points right, y down and z ahead, as in OpenCV. The object's origin is the middle of
    its reference picture, with x right, y down and z into it. Lengths have the unit of `width`.

    Attributes
    ----------
    rotation : (3, 3) ndarray
    translation : (3,) ndarray
    camera : (3, 3) ndarray
        The intrinsics that were used.
    width : float
        The object's real width that was used.
    alternative : Pose or None
        The opposite tilt, where it explains the picture nearly as well.
    """

    rotation: NDArray[np.float64]
    translation: NDArray[np.float64]
    camera: NDArray[np.float64] = field(repr=False)
    width: float = field(repr=False)
    alternative: "Pose | None" = field(default=None, repr=False)

    @property
    def distance(self) -> float:
        """From the camera to the object's middle."""
        return float(np.linalg.norm(self.translation))

    @property
    def tilt(self) -> float:
        """How far the object is turned away from facing the camera, in radians."""
        return float(np.arccos(np.clip(self.rotation[:, 2] @ self.translation / self.distance, -1, 1)))

    def project(self, points: ArrayLike) -> NDArray[np.float64]:
        """The pixels at which the object's (N, 3) points show. NaN for those behind the camera."""
        rays = (np.asarray(points) @ self.rotation.T + self.translation) @ self.camera.T
        return rays[..., :2] / np.where(rays[..., 2:] > 0, rays[..., 2:], np.nan)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {
            "rotation": self.rotation.round(6).tolist(),
            "translation": [float(f"{length:.6g}") for length in self.translation],
            "distance": float(f"{self.distance:.6g}"),
            "tilt": round(self.tilt, 4),
        } | ({"alternative": self.alternative.to_json()} if self.alternative else {})


@dataclass(frozen=True, eq=False)
class Matches:
    """The keypoints that tie a detection to its reference, in the original pixels of each picture.

    Attributes
    ----------
    in_reference, in_photo : (N, 2) ndarray
    reference_size : (width, height)
    """

    in_reference: NDArray[np.float64]
    in_photo: NDArray[np.float64]
    reference_size: tuple[int, int]

    def to_json(self) -> dict[str, Any]:
        """The form that the service sends on request."""
        return {
            "in_reference": self.in_reference.round(1).tolist(),
            "in_photo": self.in_photo.round(1).tolist(),
            "reference_size": list(self.reference_size),
        }


@dataclass(frozen=True, eq=False)
class Detection:
    """One instance of an object in a picture.

    Attributes
    ----------
    label : str
    score : float
        How sure the answer is, in 0..1. A catalog's is a probability, whatever the object and catalog size.
    corners : (4, 2) ndarray
        Of the box around the object in its reference, as ``(x, y)``, clockwise from that box's top-left. A
        plain or transparent margin is left out. They may leave the picture.
    transform : (3, 3) ndarray
        Maps pixels of the reference, at its original size, to pixels of the picture. By appearance it is
        approximate, and mostly just lays the reference's box onto the region that was found.
    mirrored : bool
        Whether this is a mirror image of the object. Its corners then run anticlockwise.
    pose : Pose or None
        Its rotation and translation before the camera, if they were asked for. By appearance there is none.
    view : int
        Which of the object's pictures is the reference, as `Catalog.picture` counts them.
    matches : Matches or None
        What it was found by. A `Track` has none, and by appearance they are empty.
    basis : "keypoints", "outline", "appearance" or None
        The evidence that a catalog found it by. Detectors and templates leave it None.
    exact : bool
        False for a look-alike: something that shares much with the object, and differs from it in a part.
        Only ``find(similar=True)`` returns those.
    outline : (N, 2) ndarray
        The object's own edge, as a polygon that runs the way `corners` do. By default it is the `corners`.
    metadata : dict
        What the catalog stores with the object.
    """

    label: str
    score: float
    corners: NDArray[np.float64] = field(repr=False)
    transform: NDArray[np.float64] = field(repr=False)
    mirrored: bool = False
    pose: Pose | None = field(default=None, repr=False)
    view: int = field(default=0, repr=False)
    matches: Matches | None = field(default=None, repr=False)
    basis: str | None = field(default=None, repr=False)
    exact: bool = field(default=True, repr=False)
    outline: NDArray[np.float64] = field(default=None, repr=False)  # type: ignore[arg-type]
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.outline is None:
            object.__setattr__(self, "outline", self.corners)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The upright box ``(x0, y0, x1, y1)`` around the corners."""
        (x0, y0), (x1, y1) = self.corners.min(axis=0).tolist(), self.corners.max(axis=0).tolist()
        return x0, y0, x1, y1

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        extras: dict[str, Any] = (
            {"basis": self.basis, "outline": self.outline.round(2).tolist()} if self.basis else {}
        )
        extras |= {"mirrored": True} if self.mirrored else {}
        extras |= {} if self.exact else {"exact": False}
        extras |= {"pose": self.pose.to_json()} if self.pose else {}
        extras |= {"metadata": self.metadata} if self.metadata else {}
        return {
            "label": self.label,
            "score": round(self.score, 4),
            "box": [round(edge, 2) for edge in self.box],
            "corners": self.corners.round(2).tolist(),
        } | extras


@dataclass(frozen=True, eq=False)
class Track(Detection):
    """A detection in a frame of a video. Its `id` stays the same in every frame that shows this instance."""

    id: int = field(kw_only=True)

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id} | super().to_json()


@dataclass(frozen=True)
class Hit:
    """One entry of a ranking. A higher `score` is better.

    Attributes
    ----------
    label : str
    score : float
    box : (x0, y0, x1, y1) or None
        Where the query lies in the stored picture, in the pixels of its original. Only a verified hit has
        one.
    view : int
        Which of the object's pictures that is, as `Catalog.picture` counts them.
    metadata : dict
        What the catalog stores with the object.
    """

    label: str
    score: float
    box: Box | None = field(default=None, repr=False, compare=False)
    view: int = field(default=0, repr=False, compare=False)
    metadata: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def verified(self) -> bool:
        """Whether the query and the stored picture were shown to share a part, and not just ranked."""
        return self.box is not None

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {
            "label": self.label,
            "score": round(self.score, 4),
            "verified": self.verified,
            "box": None if self.box is None else [round(edge, 2) for edge in self.box],
            "view": self.view,
        } | ({"metadata": self.metadata} if self.metadata else {})


@dataclass(frozen=True)
class Prediction:
    """The class of a picture.

    Attributes
    ----------
    label : str
    score : float
        How likely it is to be right, in 0..1.
    scores : dict
        The same for every class, the likeliest first.
    """

    label: str
    score: float
    scores: dict[str, float] = field(default_factory=dict, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"label": self.label, "score": round(self.score, 4)}
