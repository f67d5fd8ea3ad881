"""A kernel's entry point: a built-in function of Python's, which costs a tenth of a call through `ctypes`."""

import ctypes
from typing import Any

from llvmlite import binding, ir

from whatwhere.simd.instructions import I8, I32, I64
from whatwhere.simd.linking import ENTRY, Signature

_POINTER, _DOUBLE = I8.as_pointer(), ir.DoubleType()
_FINISHED = 0, -2  # Numba's statuses for a return with a value, and without

# Offsets of the fields of any object, a tuple and NumPy's ``PyArrayObject``, all part of their ABI.
_HEADER = object.__basicsize__
_TYPE, _ITEMS = _HEADER - ctypes.sizeof(ctypes.c_void_p), tuple.__basicsize__
_DATA, _DIMENSIONS, _EXTENTS, _DTYPE, _FLAGS = (_HEADER + offset for offset in (0, 8, 16, 40, 48))
_C_CONTIGUOUS = 1


def entry_point(name: str, signature: Signature) -> binding.ModuleRef:
    """``entry(constants, arguments, count)``, which calls the kernel `name` without the interpreter lock.

    `constants` is the tuple ``(None, misfit, failure, ndarray, *dtypes)``. It returns `misfit` for other
    arguments than the kernel was compiled for, and `failure` if the kernel went out of bounds.
    """
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER, _POINTER, I64]), ENTRY)
    constants, given, count = entry.args
    code = _Writer(entry.append_basic_block())
    result, exception = code.alloca(I64), code.alloca(_POINTER)
    none, misfit, failure, ndarray = (code.read(constants, _ITEMS + 8 * at) for at in range(4))

    code.give_unless(code.icmp_signed("==", count, I64(len(signature.arguments))), misfit)
    values, arrays = [code.bitcast(result, _POINTER), exception], 0
    for position, kind in enumerate(signature.arguments):
        argument = code.read(given, 8 * position)
        if isinstance(kind, tuple):
            dtype, arrays = code.read(constants, _ITEMS + 8 * (4 + arrays)), arrays + 1
            code.give_unless(code.icmp_unsigned("==", code.read(argument, _TYPE), ndarray), misfit)
            code.give_unless(code.is_laid_out(argument, dtype, kind[1]), misfit)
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
    code.give_unless(code.or_(*(code.icmp_signed("==", status, I32(each)) for each in _FINISHED)), failure)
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
        has_dtype = self.icmp_unsigned("==", self.read(array, _DTYPE), dtype)
        has_dimensions = self.icmp_signed("==", self.read(array, _DIMENSIONS, I32), I32(dimensions))
        order = self.and_(self.read(array, _FLAGS, I32), I32(_C_CONTIGUOUS))
        return self.and_(self.and_(has_dtype, has_dimensions), self.icmp_signed("!=", order, I32(0)))

    def array_fields(self, array: ir.Value, dtype: Any, dimensions: int) -> list[ir.Value]:
        """Numba's calling convention for an array."""
        shape = [self.read(self.read(array, _EXTENTS), 8 * axis, I64) for axis in range(dimensions)]
        size, strides = I64(1), list[ir.Value]()
        for extent in reversed(shape):
            strides.insert(0, self.mul(size, I64(dtype.itemsize)))
            size = self.mul(size, extent)
        nothing = _POINTER(None)
        return [nothing, nothing, size, I64(dtype.itemsize), self.read(array, _DATA), *shape, *strides]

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
