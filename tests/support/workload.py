"""Runs the workloads, which reach every kernel. Also a script, as a process has one vector path."""

import gc
import importlib
import inspect
import pickle
import pkgutil
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import workloads
from draws import Draw, Mostly
from scipy.spatial import KDTree

import whatwhere as ww
from whatwhere.geometry.estimation import fit, ransac
from whatwhere.geometry.estimation.models import model_named
from whatwhere.simd import kernel

NEED_EXTRAS = "whatwhere.appearance.networks.", "whatwhere.categories.learned."
AREAS = [each.name for each in pkgutil.iter_modules(workloads.__path__)]
DRAWS = 24
TOLERANCE = 0.3


def workloads_of(area):
    module = importlib.import_module(f"workloads.{area}")
    return {
        f"{area}.{name}": function
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def outcome(name, function, number, is_contiguous):
    draw = Draw(name, number, is_contiguous)
    try:
        values = function(draw)
        draw.assert_unchanged()
    except Exception as error:
        error.add_note(f"in {name}, draw {number}")
        raise
    return {f"{name}, draw {number}: {key}": value for key, value in values.items()}


def results(areas, round_number=0, is_contiguous=False):
    """What each draw of each workload gives, by name. Each round has other draws."""
    found = {}
    for area in areas:
        for name, function in workloads_of(area).items():
            draws = getattr(function, "draws", DRAWS)
            for number in range(round_number * draws, (round_number + 1) * draws):
                found |= outcome(name, function, number, is_contiguous)
    return found


def _strays(rows, others):
    if not (len(rows) and len(others)):
        return len(rows)
    return np.sum(KDTree(others).query(rows, p=np.inf)[0] > TOLERANCE)


def is_near(one, other):
    """Whether two vector paths agree."""
    if isinstance(one, Mostly):
        return max(_strays(one.rows, other.rows), _strays(other.rows, one.rows)) <= 2 + len(one.rows) / 10
    return np.shape(one) == np.shape(other) and np.allclose(one, other, rtol=0, atol=TOLERANCE)


def name_of(each):
    return f"{each.__module__}.{each.__name__}"


def kernels(closures=False):
    """Every kernel of the package by name. Of those made for each model, the projective ones.

    Other `closures` share their names, and one stands for all.
    """
    for module in pkgutil.walk_packages(ww.__path__, "whatwhere."):
        if not module.name.startswith(
            ("whatwhere.__main__", "whatwhere.cli", "whatwhere.server", *NEED_EXTRAS)
        ):
            importlib.import_module(module.name)
    projective = model_named("projective")
    made = [ransac.lo_ransac(projective), fit._solver(projective)]
    every = [each for each in gc.get_objects() if type(each) is kernel]
    every = [each for each in every if closures or "<locals>" not in each.__qualname__]
    return {name_of(each): each for each in every + made if each.__module__.startswith("whatwhere.")}


@contextmanager
def shapes_of_arguments():
    """For each kernel's name, the set of shapes that its arrays have had."""
    shapes, call = defaultdict(set), kernel.__call__

    def recorded(self, *arguments):
        shapes[name_of(self)].add(tuple(getattr(each, "shape", ()) for each in arguments))
        return call(self, *arguments)

    with mock.patch.object(kernel, "__call__", recorded):
        yield shapes


if __name__ == "__main__":
    task, file = sys.argv[1], Path(sys.argv[2])
    if task == "run":
        answer = results(sys.argv[4:], int(sys.argv[3]))
    elif task == "list":
        results(sys.argv[3:])
        answer = {name: list(each.compiled) for name, each in kernels().items() if each.compiled}
    else:
        every, wanted = kernels(), pickle.loads(file.read_bytes())
        answer = {name: [every[name].machine_code(types) for types in wanted[name]] for name in wanted}
    file.write_bytes(pickle.dumps(answer))
