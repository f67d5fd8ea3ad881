"""``whatwhere sky``."""

from pathlib import Path
from typing import Annotated

import whatwhere as ww
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Draw,
    Photos,
    Threads,
    path_argument,
)
from whatwhere.cli.outputs import Drawings
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    form_of,
    present,
    rows_of_photo,
)
from whatwhere.cli.terminal import Row


def sky(
    stars: Annotated[Path, path_argument("STARS", "A CSV file of right ascension, declination, magnitude.")],
    photos: Photos,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say where each photo of the night sky points. No first guess is needed."""
    from whatwhere.image.batch import answer_each

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    inputs = Inputs(photos)
    drawings = Drawings(draw, [stars], inputs.pictures)
    with progress_bar("Indexing") as progress:
        known = ww.Sky(stars, progress=progress)

    def describe(photo: Path, pointing: "ww.Pointing | None") -> Record:
        drawn = drawings.save(photo, lambda: ww.draw_sky(photo, pointing))
        return {"pointing": pointing and pointing.to_json()} | drawn

    answers = answer_each(known.locate, list(inputs.paths), None)
    present(inputs.records(answers, describe), _rows, form, len(inputs))


def _rows(record: Record) -> list[Row]:
    if (pointing := record["pointing"]) is None:
        return rows_of_photo(record, [{"ra_deg": "(no match)"}])
    angles = {name: f"{value:.4f}" for name, value in pointing.items() if name.endswith("_deg")}
    return rows_of_photo(record, [pointing | angles | {"mirrored": "yes" if pointing["mirrored"] else "no"}])
