"""The decorators that turn Python functions into machine code."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from functools import cache, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from whatwhere.simd.cache import cached, fingerprint
from whatwhere.simd.linking import FAILURE, TYPE_MISMATCH, Signature, link

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_helpers: list[Callable] = []
_DTYPES = {
    dtype: dtype for dtype in map(np.dtype, ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
}
# A fork waits for this lock, so its holder must not use anything that has a fork hook, such as filelock.
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child must not inherit a compilation that is half done.
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


def inline(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let kernels call `function`. It may take and return vectors, arrays and tuples."""
    _helpers.append(function)
    return function


class kernel(Generic[Parameters, Result]):
    """Compile a function on its first call, for this CPU, or load it from the cache.

    A kernel takes C-contiguous arrays, and scalars annotated as `int`, `float` or `bool`. It returns
    what its annotation says: one such scalar, or None. It cannot allocate or raise, and it checks no
    bounds, so its caller validates the input and provides the output arrays. Other threads run
    meanwhile. Each combination of array types is compiled separately, so keep to one.
    """

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        update_wrapper(self, function)
        self._function = function
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        self._annotations = [function.__annotations__.get(name) for name in names]
        self._arrays = [at for at, kind in enumerate(self._annotations) if kind not in (bool, int, float)]
        self.compiled: dict[tuple, Callable] = {}
        self._latest: Callable = lambda *_: TYPE_MISMATCH

    def __call__(self, *arguments: Parameters.args, **_: Parameters.kwargs) -> Result:
        result = self._latest(*arguments)
        if result is TYPE_MISMATCH:
            result = self._dispatch(list(arguments))
        if result is FAILURE:
            raise IndexError(f"kernel {self._function.__name__} went out of bounds")
        return result

    def machine_code(self, array_types: tuple) -> bytes:
        """The object file for arrays of these ``(dtype, dimensions)``."""
        signature = self._signature(array_types)

        def build() -> bytes:
            _explain_the_wait()
            from whatwhere.simd.compiler import compile_kernel  # It imports Numba, which is slow.

            return compile_kernel(self._function, signature, _helpers)

        key = hashlib.sha256(f"{fingerprint(self._function, _helpers)}{signature}".encode()).hexdigest()
        return cached(f"{self._function.__name__.strip('_')}-{key[:24]}", build)

    def _signature(self, array_types: tuple) -> Signature:
        arrays = dict(zip(self._arrays, array_types, strict=True))
        arguments = tuple(arrays.get(at, kind) for at, kind in enumerate(self._annotations))
        return Signature(arguments, self._function.__annotations__.get("return"))

    def _dispatch(self, arguments: list) -> Any:
        if len(arguments) != len(self._annotations):
            raise TypeError(f"kernel {self._function.__name__} takes {len(self._annotations)} arguments")
        for at in self._arrays:
            arguments[at] = _plain(arguments[at])
        array_types = tuple([(arguments[at].dtype, arguments[at].ndim) for at in self._arrays])
        self._latest = entry = self.compiled.get(array_types) or self._link(array_types)
        return entry(*arguments)

    def _link(self, array_types: tuple) -> Callable:
        with _compiling:
            if array_types not in self.compiled:
                code, signature = self.machine_code(array_types), self._signature(array_types)
                self.compiled[array_types] = link(self._function.__name__, code, signature)
            return self.compiled[array_types]


def _plain(array: Any) -> np.ndarray:
    """A view with the very class and dtype object that entry points compare by address."""
    if not (isinstance(array, np.ndarray) and array.flags.c_contiguous):
        raise TypeError("kernels take C-contiguous arrays")
    return array.view(_DTYPES.setdefault(array.dtype, array.dtype), np.ndarray)


@cache
def _explain_the_wait() -> None:
    logging.getLogger("whatwhere").warning(
        "Compiling for this CPU. Each part of whatwhere does so once, when it is first needed."
    )
