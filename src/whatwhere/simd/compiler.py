"""From a Python function to an object file that stands alone.

Numba does the typing and optimisation. Its LLVM module then gets an entry point that `ctypes` can
call, and becomes machine code for the chosen CPU.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.extending import register_jitable

from whatwhere.simd import lowering  # noqa: F401 (registers the vector operations)
from whatwhere.simd.instructions import DISGUISE, I8, I32, I64
from whatwhere.simd.linking import ENTRY, Signature
from whatwhere.simd.target import CHECKS_BOUNDS, TARGET

_OPTIONS = {
    "_nrt": False,  # no allocation, so no reference counts and no need of Numba's runtime
    "boundscheck": CHECKS_BOUNDS,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
_SCALARS: dict[Any, Any] = {None: numba.none, bool: numba.boolean, int: numba.int64, float: numba.float64}
_POINTER = I8.as_pointer()
_registered: set[Callable] = set()


def compile_kernel(function: Callable, signature: Signature, helpers: Iterable[Callable]) -> bytes:
    """Compile `function`, which may call `helpers`, and return the object file."""
    for helper in set(helpers) - _registered:
        register_jitable(forceinline=True, **_OPTIONS)(helper)
        _registered.add(helper)

    arguments = tuple(map(_numba_type, signature.arguments))
    dispatcher = numba.njit(_SCALARS[signature.result](*arguments), **_OPTIONS)(function)
    module = binding.parse_assembly(dispatcher.inspect_llvm(arguments).replace(f"@{DISGUISE}", "@"))
    module.link_in(_entry_point(dispatcher.overloads[arguments].fndesc.llvm_func_name, signature))

    machine = TARGET.machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    _keep_only_what_runs(module, machine)
    module.verify()
    return machine.emit_object(module)


def _numba_type(argument: Any) -> Any:
    if isinstance(argument, tuple):
        dtype, dimensions = argument
        return numba.types.Array(numba.from_dtype(dtype), dimensions, "C")
    return _SCALARS[argument]


def _entry_point(name: str, signature: Signature) -> binding.ModuleRef:
    """``status = entry(&result, *arguments)``, which takes arrays as Python objects."""
    scalars = {bool: I8, int: I64, float: ir.DoubleType()}
    parameters = [scalars.get(argument, _POINTER) for argument in signature.arguments]
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(I32, [_POINTER, *parameters]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())

    values = [entry.args[0], builder.alloca(_POINTER)]  # where the result and an exception go
    for argument, value in zip(signature.arguments, entry.args[1:], strict=True):
        values += _array_fields(builder, value, *argument) if isinstance(argument, tuple) else [value]
    kernel = ir.Function(module, ir.FunctionType(I32, [value.type for value in values]), name)
    builder.ret(builder.call(kernel, values))
    return binding.parse_assembly(str(module))


def _array_fields(builder: ir.IRBuilder, array: ir.Value, dtype: Any, dimensions: int) -> list[ir.Value]:
    """Numba's calling convention for an array, read from NumPy's ``PyArrayObject``."""

    def read(address: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        return builder.load(builder.bitcast(builder.gep(address, [I64(offset)]), kind.as_pointer()))

    data, extents = (read(array, object.__basicsize__ + offset, _POINTER) for offset in (0, 16))
    shape = [read(extents, 8 * axis, I64) for axis in range(dimensions)]
    size, strides = I64(1), []
    for extent in reversed(shape):
        strides.append(builder.mul(size, I64(dtype.itemsize)))
        size = builder.mul(size, extent)
    return [_POINTER(None), _POINTER(None), size, I64(dtype.itemsize), data, *shape, *reversed(strides)]


def _keep_only_what_runs(module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    for value in *module.functions, *module.global_variables:
        if value.name != ENTRY and not value.is_declaration:
            value.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))

    missing = [
        f.name for f in module.functions if f.is_declaration and f.name.startswith(("numba", "Py", "_Py"))
    ]
    if missing:
        raise TypeError(f"a kernel cannot call into Python or Numba's runtime: {', '.join(missing)}")
