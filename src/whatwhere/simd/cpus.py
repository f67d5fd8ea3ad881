"""How many CPUs the process may keep busy.

`joblib.cpu_count` knows about quotas too, but importing it would slow every start.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_cpus(root: Path = Path("/")) -> int:
    """The cores that the process may run on, or its CPU quota rounded up if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """The quotas of the process's control groups and their ancestors, in CPUs. See cgroups(7)."""
    try:
        lines = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # Only Linux has control groups.
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers:  # Version 2 has one hierarchy, and lists no controllers.
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in group, *group.parents:  # A container may see its own group as the topmost.
            with suppress(OSError, ValueError):  # Without a quota, a file is missing or says "max" or -1.
                quota, period = map(int, " ".join((mount / folder / f).read_text() for f in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)
