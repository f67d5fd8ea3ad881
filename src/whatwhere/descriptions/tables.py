"""One form for what all features give: named columns of equally many rows."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere import features
from whatwhere.errors import ArgumentError
from whatwhere.feature_registry import FEATURES
from whatwhere.image import ImageLike

#: A row is a keypoint, a cell, a point of an outline or a colour, or else the whole picture.
ColumnArrays: TypeAlias = dict[str, NDArray]

_IN_CELLS = "hog", "felzenszwalb_hog"
_IN_ROWS = {"outline": "points", "chain_code": "steps"}
_FIELDS = {
    "dominant_colours": ("colours", "shares"),
    "shape_context": ("points", "histograms"),
    "inner_distance_shape_context": ("points", "histograms"),
}


class Describer:
    """A feature with its `options`, for the whole picture or for each cell of a `grid` (rows, columns)."""

    def __init__(
        self,
        name: str,
        options: Mapping[str, Any] = {},
        grid: tuple[int, int] | None = None,
        mask: ImageLike | None = None,
    ) -> None:
        self.name, self.family, self.options = name, _family_of(name), dict(options)
        self._grid = grid
        self._mask: dict[str, Any] = {} if mask is None else {"mask": mask}
        function = getattr(features, name)
        known = [*inspect.signature(function).parameters][1:]
        if unknown := [option for option in [*options, *self._mask] if option not in known]:
            raise ArgumentError(f"{name} has no option {unknown[0]!r}: it has {', '.join(known)}")
        if grid is not None and (self.is_local or name in _IN_ROWS or name.endswith("shape_context")):
            raise ArgumentError(f"a grid needs a feature that gives a vector, which {name} does not")
        self._feature: Callable = partial(function, **options)

    @property
    def is_local(self) -> bool:
        return self.family in ("keypoints", "local descriptors")

    def __call__(self, image: ImageLike) -> ColumnArrays:
        try:
            if self._grid is not None:
                return dict(vars(features.on_grid(image, self._feature, *self._grid, **self._mask)))
            return self._columns(self._feature(image, **self._mask))
        except (TypeError, ValueError) as error:
            if not self.options or type(error) not in (TypeError, ValueError):
                raise
            raise ArgumentError(f"{self.name} cannot use the options {self.options}: {error}") from error

    def _columns(self, result: Any) -> ColumnArrays:
        if self.is_local:
            return {name: column for name, column in vars(result).items() if 0 not in column.shape[1:]}
        if self.name in _FIELDS:
            return {field: getattr(result, field) for field in _FIELDS[self.name]}
        if self.name in _IN_ROWS:
            return {_IN_ROWS[self.name]: result}
        if self.name in _IN_CELLS:
            cells = np.indices(result.shape[:2]).reshape(2, -1).T[:, ::-1]
            return {"cells": cells, "values": result.reshape(-1, result.shape[2])}
        if self.name == "shape_measures":
            return {name: np.array([value]) for name, value in asdict(result).items()}
        return {"values": np.ravel(result)[None]}


def _family_of(name: str) -> str:
    """Raises `ArgumentError` for an unknown name, and suggests the nearest known ones."""
    known = [each for each, spec in FEATURES.items() if spec.family]
    if name in known:
        return FEATURES[name].family
    near = get_close_matches(name.lower(), known)
    advice = f"try {' or '.join(near)}" if near else "`whatwhere describe --list` names them all"
    raise ArgumentError(f"no feature is called {name!r}: {advice}")
