"""Print each figure of whatwhere beside its peer, as a Markdown table. docs/benchmarks.md has the methods."""

import argparse
import importlib
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from harness import table
from harness.rows import Cells, Note, Row, Setup, skippable

import whatwhere as ww

#: The module of each benchmark, by its name. `harness/rows.py` says what it holds.
MODULES = {
    file.stem: f"{file.parent.name}.{file.stem}"
    for file in Path(__file__).parent.glob("*/*.py")
    if "\ndef rows(" in file.read_text(encoding="utf-8")
}
USUAL = "recognition", "sift", "matching", "homography", "two_threads", "command", "peak_memory", "ukbench"
LONG = sorted(set(MODULES) - set(USUAL))


def main() -> int:
    options = _parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    setup = Setup(options.data.resolve(), options.work.resolve(), options.quick)
    # Numerical libraries read these when they are first imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    os.environ.update(MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    os.environ.setdefault("WHATWHERE_NEURAL", "0")  # A benchmark of the networks asks for them itself.

    print(table.heading(setup.quick), flush=True)
    notes, head, has_failed = [], "", False
    for name in options.names or USUAL:
        start = time.perf_counter()
        ww.set_threads(1)
        try:
            for row in skippable(name, _rows(name, setup)):
                if isinstance(row, Note):
                    notes.append(row)
                    continue
                if head != table.head(row):
                    print(f"\n{(head := table.head(row))}")
                print(table.line(row), flush=True)
        except Exception as error:  # The other benchmarks are still worth having.
            traceback.print_exc()
            notes.append(Note(f"FAILED {name}: {error!r}"))
            has_failed = True
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    print("", *(f"- {note.text}" for note in notes), sep="\n")
    return int(has_failed)


def _rows(name: str, setup: Setup) -> Iterator[Row | Cells | Note]:
    yield from importlib.import_module(MODULES[name]).rows(setup)


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = f"by default {', '.join(USUAL)}; only by name {', '.join(LONG)}"
    work = Path(tempfile.gettempdir(), "whatwhere-benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds the data sets")
    parser.add_argument("--work", type=Path, default=work, metavar="FOLDER", help="keeps what runs can reuse")
    parser.add_argument("--quick", action="store_true", help="a small sample, to see that everything runs")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(MODULES):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    return options


if __name__ == "__main__":
    sys.exit(main())
