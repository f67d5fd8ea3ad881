"""The ``whatwhere find`` command as a whole process, on all cores: how it starts, and what it adds."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from object_sets import object_set
from rows import Row, Setup
from timing import in_turns, on_threads

import whatwhere as ww


def rows(setup: Setup) -> Iterator[Row]:
    dvds = object_set(setup, "dvds")
    photo = dvds.queries[0]
    cover = dvds.objects[dvds.truth[photo.name][0]]
    with tempfile.TemporaryDirectory() as cache:
        (runs,) = in_turns([lambda _: _find(cover, photo, WHATWHERE_CACHE=cache)], range(6), warm_up=())
    first, *later = runs.times
    yield Row("First run ever: one object, one photo, all cores", first / 1000, unit="s", target="30 s")
    yield Row("A later run of the same", median(later) / 1000, unit="s", target="1 s")

    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder, "dvds.ww")
        dvds.new_catalog(stored).close()
        command, library = in_turns(
            [
                lambda photos: _find(stored, *photos),
                on_threads(None, lambda photos: list(ww.Catalog(stored).find_many(photos))),
            ],
            [dvds.queries] * 2,
        )
    name = f"The command on {len(dvds.queries)} photos, all cores"
    yield Row(name, command.mean / 1000, library.mean / 1000, "the library, already loaded", "s")


def _find(*paths: Path, **environment: str) -> None:
    command = [sys.executable, "-m", "whatwhere", "find", "--json", *paths]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode or '"label"' not in process.stdout:
        raise RuntimeError(f"the command failed or found nothing: {process.stderr}")
