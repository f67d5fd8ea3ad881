"""A job that reaches every kernel, so that vector paths can be compared. Run as a script by `test_paths`."""

import gc
import importlib
import pickle
import pkgutil
import sys
from functools import cache
from pathlib import Path

import workloads

import whatwhere as ww
from whatwhere.geometry import least_squares, ransac
from whatwhere.geometry.models import model_named
from whatwhere.simd import kernel

NEED_EXTRAS = ("whatwhere.categories.learned.",)
AREAS = [each.name for each in pkgutil.iter_modules(workloads.__path__)]


@cache
def results(area):
    """Arrays by name, which must come out nearly the same on every path."""
    return importlib.import_module(f"workloads.{area}").results()


def kernels():
    """Every kernel of the package by name. Of those made for each model, the projective ones."""
    for module in pkgutil.walk_packages(ww.__path__, "whatwhere."):
        if not module.name.startswith(
            ("whatwhere.__main__", "whatwhere.cli", "whatwhere.server", *NEED_EXTRAS)
        ):
            importlib.import_module(module.name)
    projective = model_named("projective")
    made = [ransac.robust_loop(projective), least_squares._solver(projective)]
    plain = [
        each for each in gc.get_objects() if type(each) is kernel and "<locals>" not in each.__qualname__
    ]
    ours = [each for each in plain + made if each.__module__.startswith("whatwhere.")]
    return {f"{each.__module__}.{each.__name__}": each for each in ours}


if __name__ == "__main__":
    task, file = sys.argv[1], Path(sys.argv[2])
    answer = {area: results(area) for area in sys.argv[3:]}
    if task == "list":
        answer = {name: list(each.compiled) for name, each in kernels().items() if each.compiled}
    elif task == "compile":
        every, wanted = kernels(), pickle.loads(file.read_bytes())
        answer = {name: [every[name].machine_code(types) for types in wanted[name]] for name in wanted}
    file.write_bytes(pickle.dumps(answer))
