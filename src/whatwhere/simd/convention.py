"""Checks that Numba and NumPy still lay things out as `whatwhere.simd.entry` assumes.

Numba's calling convention is private. If a release changed it unnoticed, kernels would corrupt memory.
"""

import ctypes

import llvmlite
import numba
import numpy as np
from llvmlite import binding

from whatwhere.errors import WhatwhereError
from whatwhere.simd import entry


def check_convention(kernel: binding.ValueRef, declaration: binding.ValueRef) -> None:
    """Raise unless an entry point that has this `declaration` of Numba's `kernel` can call it safely."""
    checks = {
        "the parameters of a compiled function": (
            str(kernel.global_value_type) == str(declaration.global_value_type)
        ),
        "Numba's array fields or return statuses": _numba_agrees(),
        "the layout of a NumPy array or a tuple": _objects_agree(),
    }
    if changed := [name for name, holds in checks.items() if not holds]:
        raise WhatwhereError(
            f"cannot compile with numba {numba.__version__}, llvmlite {llvmlite.__version__} and numpy "
            f"{np.__version__}, which change {' and '.join(changed)}: install the versions that whatwhere "
            "requires, or upgrade whatwhere"
        )


def _numba_agrees() -> bool:
    try:
        from numba.core import callconv, datamodel

        fields = datamodel.default_manager[numba.float32[:, ::1]]._fields
        statuses = callconv.RETCODE_OK.constant, callconv.RETCODE_NONE.constant
    except (ImportError, AttributeError):
        return False
    return (tuple(fields), statuses) == (entry.ARRAY_FIELDS, entry.FINISHED)


def _objects_agree() -> bool:
    """Read the fields of a sample array and tuple at the offsets that an entry point uses."""
    array = np.empty((3, 5), np.float32)
    items, transposed = (array,), array.T

    def pointer(of: object, offset: int) -> int:
        return ctypes.c_size_t.from_address(id(of) + offset).value

    def integer(of: object, offset: int) -> int:
        return ctypes.c_int.from_address(id(of) + offset).value

    return (
        pointer(items, entry.ITEMS) == id(array)
        and pointer(array, entry.TYPE) == id(np.ndarray)
        and pointer(array, entry.DATA) == array.ctypes.data
        and pointer(array, entry.DTYPE) == id(array.dtype)
        and integer(array, entry.DIMENSIONS) == array.ndim
        and [integer(each, entry.FLAGS) & entry.C_CONTIGUOUS for each in (array, transposed)] == [1, 0]
        # This follows a pointer, so it comes after the fields on both sides have been confirmed.
        and tuple((ctypes.c_int64 * 2).from_address(pointer(array, entry.EXTENTS))) == array.shape
    )
