"""Objects that are nothing but a few named arrays, so that others can store them."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError


class NamedArrays:
    """The base of a dataclass whose fields are the arrays that `DTYPES` names."""

    DTYPES: ClassVar[dict[str, type]]

    def to_arrays(self) -> dict[str, NDArray]:
        """The arrays by name. They are not copies: leave them unchanged."""
        return {name: getattr(self, name) for name in self.DTYPES}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> Self:
        """The reverse of `to_arrays`. Memory maps are neither copied nor read.

        Raises `ArgumentError` if an array is missing, or has the wrong type or shape.
        """
        for name, dtype in cls.DTYPES.items():
            if name not in arrays or arrays[name].dtype != dtype:
                raise ArgumentError(f"a {cls.__name__.lower()} needs an array {name!r} of {dtype.__name__}")
        return cls(**{name: np.ascontiguousarray(arrays[name]) for name in cls.DTYPES})

    def _require_shapes(self, **shapes: tuple[int, ...]) -> None:
        for name, shape in shapes.items():
            if (found := getattr(self, name).shape) != shape:
                owner = type(self).__name__.lower()
                raise ArgumentError(f"the {owner}'s array {name!r} has shape {found}, but needs {shape}")
