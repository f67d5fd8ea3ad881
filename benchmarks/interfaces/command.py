"""What the ``whatwhere find`` command adds to the library on a folder of photos, on all cores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.processes import run_command
from harness.rows import Note, Row, Setup
from harness.timing import in_turns, on_threads
from recognition.object_sets import object_set

import whatwhere as ww


def rows(setup: Setup) -> Iterator[Row | Note]:
    dvds = object_set(setup, "dvds")
    with tempfile.TemporaryDirectory() as folder:
        stored = Path(folder, "dvds.ww")
        dvds.new_catalog(stored).close()
        command, library = in_turns(
            [
                lambda photos: [line["detections"] for line in run_command("find", stored, *photos)],
                on_threads(None, lambda photos: list(ww.Catalog(stored).find_many(photos))),
            ],
            [dvds.queries] * 2,
        )
    name = f"The command on {len(dvds.queries)} photos, all cores"
    yield Row(name, command.mean / 1000, library.mean / 1000, "the library, already loaded", "s")
    if command.answers[0] != [[each.to_json() for each in found] for found in library.answers[0]]:
        yield Note("The command's answers are not the library's.")
