"""The default number of threads under a CPU quota, with files laid out as Linux has them."""

import os

import pytest

from whatwhere.simd.cpus import usable_cpus

V1 = "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n0::/\n"


def v1(quota, group=""):
    return {f"cpu/{group}cpu.cfs_quota_us": quota, f"cpu/{group}cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, 8),
        ("0::/\n", {}, 8),
        ("0::/\n", {"cpu.max": "max 100000"}, 8),
        ("0::/\n", {"cpu.max": "200000 100000"}, 2),
        ("0::/\n", {"cpu.max": "125000 50000"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000"}, 1),
        ("0::/\n", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/a:b\n", {"pod/cpu.max": "300000 100000", "pod/a:b/cpu.max": "max 100000"}, 3),
        ("0::/pod/a\n", {"pod/a/cpu.max": "400000 100000", "pod/b/cpu.max": "100000 100000"}, 4),
        (V1, v1(-1), 8),
        (V1, v1(150000), 2),
        (V1, v1(-1) | v1(500000, "docker/1f/"), 5),
    ],
)
def test_the_least_of_the_cores_and_every_quota_counts(groups, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    contents = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, content in (contents | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert usable_cpus(tmp_path) == expected
