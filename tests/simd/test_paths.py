"""The kernels on every vector path: run, with bounds checks, where this CPU can, and compiled elsewhere."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import workload

from whatwhere.simd.target import PRESETS, can_run

TESTS = Path(__file__).parents[1]
RUNNABLE = [name for name, target in PRESETS.items() if can_run(target)]
AGAINST_REFERENCES = [
    "simd/test_vector.py",
    "image/test_gaussian.py",
    "keypoints/match/test_ratio_test.py",
    "keypoints/describe/test_sift.py",
]
# With the second, glibc fills new memory with ones: NaN or -1 to a kernel that reads what nothing wrote.
STRICT = {"NUMBA_BOUNDSCHECK": "1", "MALLOC_PERTURB_": "256"}
FEWEST_SHAPES, ROUNDS_ON_EVERY_PATH = 3, 10

# Machine code of the instructions that make each path fast, as regular expressions.
MATCHING, BLURRING = "whatwhere.keypoints.match.l2._best_two", "whatwhere.image.filters.gaussian._blur"
INSTRUCTIONS = {
    "avx512vnni": {
        MATCHING: rb"\x62..[\x40-\x5f]\x50",
        BLURRING: rb"\x62..[\x40-\x5f]\x0b",
    },  # vpdpbusd, vpmulhrsw
    "avx512": {MATCHING: rb"\x62..[\x40-\x5f]\x04"},  # vpmaddubsw
    "avx2": {MATCHING: rb"\xc4..\x04", BLURRING: rb"\xc4..\x0b"},
    "neondot": {
        MATCHING: rb"[\x94-\x97][\x80-\x9f]\x6e",
        BLURRING: rb"[\xb4-\xb7][\x60-\x7f]\x6e",
    },  # udot, sqrdmulh
    "neon": {MATCHING: rb"[\x94-\x97\x9c-\x9f][\x60-\x7f]\x4e"},  # mla or mul
}


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=TESTS, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def assert_same_results(paths, areas, round_number, file):
    """Awkward layouts on `paths`, against contiguous arrays on this CPU's own."""
    expected = workload.results(areas, round_number, is_contiguous=True)
    for path in paths:
        python("support/workload.py", "run", file, str(round_number), *areas, WHATWHERE_SIMD=path, **STRICT)
        found = pickle.loads(file.read_bytes())
        assert [name for name in expected if not workload.is_near(found[name], expected[name])] == [], path
    file.unlink()


@pytest.fixture(scope="module")
def every_path(request):
    """Each path compiles every kernel anew, so by default only the main job's take them all."""
    return request.config.getoption("--every-path")


def test_every_kernel_meets_several_shapes_and_no_layout_changes_a_result():
    with workload.shapes_of_arguments() as shapes:
        for area in workload.AREAS:
            found, expected = workload.results([area]), workload.results([area], is_contiguous=True)
            assert [name for name in expected if not np.array_equal(found[name], expected[name])] == []
    assert [name for name in workload.kernels(closures=True) if len(shapes[name]) < FEWEST_SHAPES] == []


@pytest.mark.parametrize("path", RUNNABLE)
def test_a_path_finds_the_same_within_bounds(path, tmp_path):
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", *AGAINST_REFERENCES, WHATWHERE_SIMD=path, **STRICT)
    assert_same_results([path], ["finding"], 0, tmp_path / "results")


@pytest.mark.parametrize("part", range(4))
def test_the_toolbox_gives_the_same_results_within_bounds(part, every_path, tmp_path):
    areas = [area for area in workload.AREAS if every_path or area != "finding"][part::4]
    paths = RUNNABLE if every_path else ["generic64"]  # The widest vectors reach furthest past an end.
    for round_number in range(ROUNDS_ON_EVERY_PATH if every_path else 1):
        assert_same_results(paths, areas, round_number, tmp_path / "results")


@pytest.mark.parametrize("path", [name for name in PRESETS if name not in RUNNABLE])
def test_code_is_generated_for_another_cpu(path, every_path, tmp_path):
    python(
        "support/workload.py", "list", tmp_path / "kernels", *(workload.AREAS if every_path else ["finding"])
    )
    wanted = pickle.loads((tmp_path / "kernels").read_bytes())
    if BLURRING not in INSTRUCTIONS[path]:  # It differs from its sibling in the byte dot product only.
        wanted = {MATCHING: wanted[MATCHING]}
    (tmp_path / "kernels").write_bytes(pickle.dumps(wanted))
    python("support/workload.py", "compile", tmp_path / "kernels", WHATWHERE_SIMD=path)
    code = pickle.loads((tmp_path / "kernels").read_bytes())
    machine = 183 if path.startswith("neon") else 62  # in the ELF header
    assert {objects[0][18] for objects in code.values()} == {machine}
    for name, instruction in INSTRUCTIONS[path].items():
        assert len(re.findall(instruction, code[name][0], re.DOTALL)) >= 4
