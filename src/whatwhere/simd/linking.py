"""Loading a compiled kernel into the process, and calling it."""

import ctypes
from typing import Any, NamedTuple

from llvmlite import binding

from whatwhere.errors import ArgumentError
from whatwhere.simd.target import HOST, TARGET, can_run

ENTRY = "entry"
_C_TYPES: dict[Any, Any] = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}
_FINISHED = 0, -2  # Numba's statuses for a return with a value, and without


class Signature(NamedTuple):
    """Each argument is bool, int, float, or ``(dtype, dimensions)`` for an array."""

    arguments: tuple[Any, ...]
    result: type | None


class NativeFunction:
    """Machine code that runs without the global interpreter lock."""

    def __init__(self, name: str, code: bytes, signature: Signature) -> None:
        if TARGET is not HOST and not can_run(TARGET):
            raise ArgumentError("WHATWHERE_SIMD names instructions that this CPU does not have")
        self._name = name
        self._result_type = _C_TYPES[signature.result or int]
        self._returns = signature.result is not None
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), TARGET.machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        parameters = (_C_TYPES.get(argument, ctypes.py_object) for argument in signature.arguments)
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *parameters)
        self._entry = prototype(self._engine.get_function_address(ENTRY))

    def __call__(self, *arguments: Any) -> Any:
        result = self._result_type()
        if self._entry(ctypes.byref(result), *arguments) not in _FINISHED:
            raise IndexError(f"kernel {self._name} went out of bounds")
        return result.value if self._returns else None
