"""Generates a kernel's entry point as a built-in function, whose call costs a tenth of one through `ctypes`.

`whatwhere.simd.convention` checks what this module assumes about Numba and NumPy.
"""

import ctypes
from typing import Any

from llvmlite import binding, ir

from whatwhere.simd.instructions import I8, I32, I64
from whatwhere.simd.linking import ENTRY, Signature

_POINTER, _DOUBLE = I8.as_pointer(), ir.DoubleType()
#: The statuses that a Numba function returns when it ends with a value, and without one.
FINISHED = 0, -2
#: Numba passes an array as these fields, in this order.
ARRAY_FIELDS = "meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"

# These offsets into an object, a tuple and NumPy's ``PyArrayObject`` are part of their ABI.
_HEADER = object.__basicsize__
TYPE, ITEMS = _HEADER - ctypes.sizeof(ctypes.c_void_p), tuple.__basicsize__
DATA, DIMENSIONS, EXTENTS, DTYPE, FLAGS = (_HEADER + offset for offset in (0, 8, 16, 40, 48))
C_CONTIGUOUS = 1


def entry_point(name: str, signature: Signature) -> binding.ModuleRef:
    """``entry(constants, arguments, count)``, which calls the kernel `name` without the interpreter lock.

    `constants` is the tuple ``(None, mismatch, failure, ndarray, *dtypes)``. It returns `mismatch` for other
    arguments than the kernel was compiled for, and `failure` if the kernel went out of bounds.
    """
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER, _POINTER, I64]), ENTRY)
    constants, given, count = entry.args
    code = _Writer(entry.append_basic_block())
    result, exception = code.alloca(I64), code.alloca(_POINTER)
    none, mismatch, failure, ndarray = (code.read(constants, ITEMS + 8 * at) for at in range(4))

    code.give_unless(code.icmp_signed("==", count, I64(len(signature.arguments))), mismatch)
    values, arrays = [code.bitcast(result, _POINTER), exception], 0
    for position, kind in enumerate(signature.arguments):
        argument = code.read(given, 8 * position)
        if isinstance(kind, tuple):
            dtype, arrays = code.read(constants, ITEMS + 8 * (4 + arrays)), arrays + 1
            code.give_unless(code.icmp_unsigned("==", code.read(argument, TYPE), ndarray), mismatch)
            code.give_unless(code.is_laid_out(argument, dtype, kind[1]), mismatch)
            values += code.array_fields(argument, *kind)
        else:
            values.append(code.scalar(argument, kind))
    with code.if_then(code.icmp_unsigned("!=", code.python("PyErr_Occurred", _POINTER), _POINTER(None))):
        code.ret(_POINTER(None))

    thread = code.python("PyEval_SaveThread", _POINTER)
    status = code.call(
        ir.Function(module, ir.FunctionType(I32, [each.type for each in values]), name), values
    )
    code.python("PyEval_RestoreThread", ir.VoidType(), thread)
    code.give_unless(code.or_(*(code.icmp_signed("==", status, I32(each)) for each in FINISHED)), failure)
    if signature.result is None:
        code.give(none)
    else:
        code.ret(code.boxed(values[0], signature.result))
    return binding.parse_assembly(str(module))


class _Writer(ir.IRBuilder):  # type: ignore[misc]
    def read(self, address: ir.Value, offset: int, kind: ir.Type = _POINTER) -> ir.Value:
        return self.load(self.bitcast(self.gep(address, [I64(offset)]), kind.as_pointer()))

    def python(self, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
        """Call a function of the C API."""
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        return self.call(self.module.globals.get(name) or ir.Function(self.module, signature, name), operands)

    def give(self, constant: ir.Value) -> None:
        self.ret(self.python("Py_NewRef", _POINTER, constant))

    def give_unless(self, condition: ir.Value, constant: ir.Value) -> None:
        with self.if_then(self.not_(condition), likely=False):
            self.give(constant)

    def is_laid_out(self, array: ir.Value, dtype: ir.Value, dimensions: int) -> ir.Value:
        has_dtype = self.icmp_unsigned("==", self.read(array, DTYPE), dtype)
        has_dimensions = self.icmp_signed("==", self.read(array, DIMENSIONS, I32), I32(dimensions))
        order = self.and_(self.read(array, FLAGS, I32), I32(C_CONTIGUOUS))
        return self.and_(self.and_(has_dtype, has_dimensions), self.icmp_signed("!=", order, I32(0)))

    def array_fields(self, array: ir.Value, dtype: Any, dimensions: int) -> list[ir.Value]:
        """The values of `ARRAY_FIELDS`, with one value an axis for the shape and the strides."""
        shape = [self.read(self.read(array, EXTENTS), 8 * axis, I64) for axis in range(dimensions)]
        size, strides = I64(1), list[ir.Value]()
        for extent in reversed(shape):
            strides.insert(0, self.mul(size, I64(dtype.itemsize)))
            size = self.mul(size, extent)
        null = _POINTER(None)
        return [null, null, size, I64(dtype.itemsize), self.read(array, DATA), *shape, *strides]

    def scalar(self, number: ir.Value, kind: type) -> ir.Value:
        if kind is bool:
            return self.trunc(self.python("PyObject_IsTrue", I32, number), I8)
        if kind is int:
            return self.python("PyLong_AsLongLong", I64, number)
        return self.python("PyFloat_AsDouble", _DOUBLE, number)

    def boxed(self, address: ir.Value, kind: type) -> ir.Value:
        if kind is bool:
            return self.python("PyBool_FromLong", _POINTER, self.zext(self.read(address, 0, I8), I64))
        if kind is int:
            return self.python("PyLong_FromLongLong", _POINTER, self.read(address, 0, I64))
        return self.python("PyFloat_FromDouble", _POINTER, self.read(address, 0, _DOUBLE))
