"""The resident peak of a process that adds 50 covers and searches a 48-megapixel JPEG, on all cores."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.rows import Note, Row, Setup
from PIL import Image

from recognition.probes import in_new_process, peak_of_finding

SIZE = 8000, 6000


def rows(setup: Setup) -> Iterator[Row | Note]:
    with tempfile.TemporaryDirectory() as folder:
        photo = Path(folder, "large.jpg")
        with Image.open(setup.folder("dvds/originals") / "dvd015_canon.jpg") as original:
            original.resize(SIZE, Image.Resampling.BICUBIC).save(photo, quality=92, exif=original.getexif())
        for name, outcome, expected in ("dvds", "found", ["dvd015"]), ("books", "nothing to find", []):
            peak, labels = in_new_process(peak_of_finding, setup.folder(f"{name}/objects"), photo)
            yield Row(f"Peak memory, 48-megapixel JPEG, {outcome}", peak, unit="MB", target="500 MB")
            if labels != expected:
                yield Note(f"The 48-megapixel JPEG gave {labels}, not {expected}.")
