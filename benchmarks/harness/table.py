"""Rows as Markdown."""

import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from harness.rows import Cells, Row, Share

_COSTS = "ms", "s", "KB", "MB"
_WORDY = "Figure", "Job", "Input", "Peer", "Target"  # columns that are set flush left
_PACKAGES = "whatwhere", "numpy", "numba", "pillow", "opencv-contrib-python-headless", "faiss-cpu", "pycolmap"


def heading(is_quick: bool) -> str:
    from whatwhere.simd.target import TARGET  # NumPy must not load before its threads are limited.

    path = " with ".join([TARGET.path, *filter(TARGET.has, ["avx512vnni", "dotprod"])])
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return (
        f"{_processor()}, {os.cpu_count()} cores, vector path {path}. {', '.join(versions)}.\n\n"
        "One thread unless stated. A ratio is the peer's cost over ours."
        f"{' **A quick run: its samples are too small to quote.**' if is_quick else ''}"
    )


def head(row: Row | Cells) -> str:
    """The first two lines of the table that a row belongs in."""
    names = _texts(row)
    return _joined(names) + "\n|" + "".join("---|" if name in _WORDY else "--:|" for name in names)


def line(row: Row | Cells) -> str:
    return _joined(_texts(row).values())


def _joined(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _texts(row: Row | Cells) -> dict[str, str]:
    if isinstance(row, Cells):
        return row.texts
    ratio = f"{row.peer / row.ours:.2f}x" if row.unit in _COSTS and row.peer and row.ours else ""
    return {
        "Figure": row.name,
        "whatwhere": figure(row.ours, row.unit),
        "Peer": row.against,
        "Peer's figure": figure(row.peer, row.unit),
        "Ratio": ratio,
        "Target": row.target,
    }


def figure(value: float | Share | None, unit: str) -> str:
    if value is None:
        return ""
    if isinstance(value, Share):
        return str(value)
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if unit else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def _processor() -> str:
    with suppress(OSError, TypeError):
        return re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return platform.processor() or platform.machine()
