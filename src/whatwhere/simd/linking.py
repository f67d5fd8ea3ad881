"""Loading a compiled kernel into the process."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding

from whatwhere.errors import ArgumentError
from whatwhere.simd.target import HOST, TARGET, can_run

ENTRY = "entry"
#: An entry point returns the first for types that it was not compiled for, and the second after a failed
#: bounds check.
TYPE_MISMATCH, FAILURE = object(), object()
PYTHON_CALLS = {
    "PyBool_FromLong",
    "PyErr_Occurred",
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyFloat_AsDouble",
    "PyFloat_FromDouble",
    "PyLong_AsLongLong",
    "PyLong_FromLongLong",
    "PyObject_IsTrue",
    "Py_NewRef",
}
_METH_FASTCALL = 0x80

for _name in PYTHON_CALLS:
    binding.add_symbol(_name, ctypes.cast(getattr(ctypes.pythonapi, _name), ctypes.c_void_p).value)
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class Signature(NamedTuple):
    """Each argument is bool, int, float, or ``(dtype, dimensions)`` for an array."""

    arguments: tuple[Any, ...]
    result: type | None


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def link(name: str, code: bytes, signature: Signature) -> Callable:
    """The entry point in an object file, as a built-in function. See `whatwhere.simd.entry`."""
    if TARGET is not HOST and not can_run(TARGET):
        raise ArgumentError("WHATWHERE_SIMD names instructions that this CPU does not have")
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), TARGET.machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    definition = _MethodDefinition(name.encode(), engine.get_function_address(ENTRY), _METH_FASTCALL, None)
    dtypes = [argument[0] for argument in signature.arguments if isinstance(argument, tuple)]
    # The function holds this tuple, and so keeps its own code and definition alive.
    constants = None, TYPE_MISMATCH, FAILURE, np.ndarray, *dtypes, engine, definition
    return _new_builtin(ctypes.addressof(definition), constants, None)
