"""Compiles a Python function to an object file that runs without Numba.

Numba does the typing and optimisation. Its LLVM module then gets an entry point that Python can
call, and becomes machine code for the chosen CPU.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numba
from llvmlite import binding
from numba.extending import register_jitable

from whatwhere.simd import lowering  # noqa: F401 (registers the vector operations)
from whatwhere.simd.convention import check_convention
from whatwhere.simd.entry import entry_point
from whatwhere.simd.instructions import INTRINSIC_PREFIX
from whatwhere.simd.linking import ENTRY, PYTHON_CALLS, Signature
from whatwhere.simd.target import CHECKS_BOUNDS, TARGET

_OPTIONS = {
    "_nrt": False,  # Kernels never allocate, so they need neither reference counts nor Numba's runtime.
    "boundscheck": CHECKS_BOUNDS,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
_SCALARS: dict[Any, Any] = {None: numba.none, bool: numba.boolean, int: numba.int64, float: numba.float64}
_registered: set[Callable] = set()


def compile_kernel(function: Callable, signature: Signature, helpers: Iterable[Callable]) -> bytes:
    """Compile `function`, which may call `helpers`, and return the object file."""
    for helper in set(helpers) - _registered:
        register_jitable(forceinline=True, **_OPTIONS)(helper)
        _registered.add(helper)

    arguments = tuple(map(_numba_type, signature.arguments))
    dispatcher = numba.njit(_SCALARS[signature.result](*arguments), **_OPTIONS)(function)
    module = binding.parse_assembly(dispatcher.inspect_llvm(arguments).replace(f"@{INTRINSIC_PREFIX}", "@"))
    name = dispatcher.overloads[arguments].fndesc.llvm_func_name
    entry = entry_point(name, signature)
    check_convention(module.get_function(name), entry.get_function(name))
    module.link_in(entry)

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


def _keep_only_what_runs(module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    for value in *module.functions, *module.global_variables:
        if value.name != ENTRY and not value.is_declaration:
            value.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))

    declared = {function.name for function in module.functions if function.is_declaration} - PYTHON_CALLS
    if missing := sorted(name for name in declared if name.startswith(("numba", "Py", "_Py"))):
        raise TypeError(f"a kernel cannot call into Python or Numba's runtime: {', '.join(missing)}")
