"""Compiling, caching and calling kernels, mostly in fresh processes."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from whatwhere.simd import kernel

HELPER = """
from whatwhere.simd import inline
FACTOR = {factor}
@inline
def scaled(value):
    return value * FACTOR
"""
PROGRAM = """
import sys
import numpy as np
from helper import scaled
from whatwhere.simd import in_parallel, kernel, set_threads
from whatwhere.simd.vector import LANES, lane_sum, load

@kernel
def total(values, at: int) -> int:
    return lane_sum(scaled(load(values, at))) // LANES

ones = np.ones(LANES, np.int32)
"""
REPORT = "print(total(ones, 0), 'numba' in sys.modules)"


@pytest.fixture
def run(tmp_path):
    def run(ending=REPORT, factor=2, **environment):
        (tmp_path / "helper.py").write_text(HELPER.format(factor=factor))
        environment = (
            os.environ | {"WHATWHERE_CACHE": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)} | environment
        )
        command = [sys.executable, "-B", "-c", PROGRAM + ending]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr.count("Compiling")

    return run


def test_the_cache_serves_until_a_helper_changes_or_a_file_is_damaged(run, tmp_path):
    assert run() == ("2 True", 1)
    assert run() == ("2 False", 0)
    assert run(factor=3) == ("3 True", 1)
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert run() == ("2 True", 1)


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX users")
def test_without_a_writable_home_a_private_temporary_folder_serves(run, tmp_path):
    homeless = {"WHATWHERE_CACHE": "", "HOME": os.devnull, "XDG_CACHE_HOME": ""}
    assert run(**homeless) == ("2 True", 1)
    assert run(**homeless) == ("2 False", 0)

    # Once others can write there, its code is not run, and no folder is left at all.
    (tmp_path / f"whatwhere-{os.getuid()}").chmod(0o777)
    assert run(**homeless) == ("2 True", 1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_first_calls_from_several_threads_and_after_a_fork(run):
    ending = """
import multiprocessing, threading
set_threads(4)
def job(_=None):
    meeting = threading.Barrier(4, timeout=60)
    return sum(in_parallel(lambda _: (meeting.wait(), total(ones, 0))[1], range(4)))
def compile_another(_):
    return total(ones.astype(np.uint32), 0)
before = job()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(before, pool.map(job, [0]), pool.map(compile_another, [0]))
"""
    assert run(ending) == ("8 [8] [2]", 1)


FORK_WHILE_COMPILING = """
import faulthandler, multiprocessing, os, threading
from concurrent.futures import ProcessPoolExecutor
from whatwhere.simd import compiler
faulthandler.dump_traceback_later(150, exit=True)
compiling, forking = threading.Event(), threading.Event()
compile_kernel = compiler.compile_kernel
def held_until_the_fork(*arguments):
    compiling.set()
    forking.wait()
    return compile_kernel(*arguments)
compiler.compile_kernel = held_until_the_fork
def child():
    return total(ones, 0), total(ones.astype(np.uint32), 0)
import filelock  # Its fork hook runs before that of the kernels.
os.register_at_fork(before=forking.set)
threading.Thread(target=total, args=(ones, 0)).start()
compiling.wait()
with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    print(pool.submit(child).result())
"""
FORK_WHILE_WRITING = """
import faulthandler, multiprocessing, threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from whatwhere.catalog.store.manifest import SCHEMA, Manifest
from whatwhere.catalog.store.backends import FolderStore
import os
faulthandler.dump_traceback_later(150, exit=True)
writing, forking = threading.Event(), threading.Event()
def write(first=False):
    store = FolderStore(Path("catalog").absolute())
    with store.lock(SCHEMA):
        with Manifest(store).reading():
            if first:
                os.register_at_fork(before=forking.set)
                writing.set()
                forking.wait()
        return total(ones, 0)
threading.Thread(target=write, args=(True,)).start()
writing.wait()
with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    print(pool.submit(write).result())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_compiles(run):
    assert run(FORK_WHILE_COMPILING)[0] == "(2, 2)"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_holds_a_catalog_and_goes_on_to_compile(run):
    assert run(FORK_WHILE_WRITING)[0] == "2"


def test_another_release_of_numba_or_llvmlite_has_another_key(run, tmp_path):
    ending = "from whatwhere.simd.cache import fingerprint\nprint(fingerprint(scaled, []))"
    keys = [run(ending), run(ending), run(f"import llvmlite\nllvmlite.__version__ = '9'\n{ending}")]
    (tmp_path / "numba").mkdir()
    (tmp_path / "numba/__init__.py").write_text("raise AssertionError('imported')")
    for version in "1", "2":
        (tmp_path / "numba/_version.py").write_text(f"version = {version}")
        keys.append(run(ending))
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4


def test_bounds_checks_cover_vector_loads(run):
    ending = "try: total(ones, 1)\nexcept IndexError as error: print(total(ones, 0), error)"
    assert run(ending, NUMBA_BOUNDSCHECK="1")[0] == "2 kernel total went out of bounds"


@kernel
def last(values, flip: bool, offset: float) -> float:
    return (-1 if flip else 1) * values[-1, -1] + offset


def test_read_only_arrays_share_one_copy_and_strided_ones_are_refused():
    values = np.arange(6.0).reshape(2, 3)
    assert last(values, True, 0.5) == -4.5
    values.flags.writeable = False
    assert last(values, False, 1) == 6
    assert [dtype for ((dtype, _),) in last.compiled].count(np.float64) == 1
    with pytest.raises(TypeError, match="contiguous"):
        last(values.T, False, 0)


def test_each_call_gets_the_code_for_its_own_arrays():
    values = np.arange(6).reshape(2, 3)
    unpickled = pickle.loads(pickle.dumps(values.astype(np.float32)))
    for array in values, values.astype(np.uint8), unpickled, values.view(np.recarray), values.astype("q"):
        assert last(array, np.True_, np.float32(2)) == -3


@pytest.mark.parametrize(
    "arguments", [(np.ones((1, 1)), True), (np.ones((1, 1)), True, "1"), ([[1]], True, 1)]
)
def test_wrong_arguments_are_type_errors(arguments):
    with pytest.raises(TypeError):
        last(*arguments)
