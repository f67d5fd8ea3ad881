"""``whatwhere template``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import (
    Angles,
    AsCsv,
    AsJson,
    Draw,
    Images,
    MinScore,
    Threads,
    parse_angles,
    parse_numbers,
    path_argument,
)
from whatwhere.cli.outputs import Drawings
from whatwhere.cli.records import (
    Record,
    detection_rows,
    flat_rows,
    form_of,
    present,
)


def template(
    template: Annotated[Path, path_argument("TEMPLATE", "A small picture, such as an icon or a button.")],
    images: Images,
    method: Annotated[
        Literal["ncc", "ssd"], Option(help="Whether to ignore brightness and contrast, or to heed them.")
    ] = "ncc",
    scales: Annotated[
        str | None,
        Option(metavar="A,B,...", help="Look at these sizes, rather than at usual display scales."),
    ] = None,
    angles: Angles = None,
    grey: Annotated[bool, Option("--grey", help="Ignore colour.")] = False,
    min_score: MinScore = 0.8,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say where each screenshot or picture shows a template. A copy scores 1."""
    from whatwhere.image.batch import attempt_each

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    match = partial(
        ww.features.match_template,
        template=template,
        method=method,
        scales=None if scales is None else parse_numbers(scales, "--scales takes sizes such as 1,1.5,2"),
        angles=parse_angles("0" if angles is None else angles),
        colour=not grey,
        min_score=min_score,
    )
    match(template, scales=1, angles=0)  # An unusable template fails once, rather than for each picture.
    inputs = Inputs(images)
    drawings = Drawings(draw, [template], inputs.pictures)

    def describe(image: Path, detections: list[ww.Detection]) -> Record:
        drawn = drawings.save(image, lambda: ww.draw_detections(image, detections))
        return {"detections": [detection.to_json() for detection in detections]} | drawn

    present(
        inputs.records(attempt_each(match, inputs.paths), describe),
        detection_rows,
        form,
        len(inputs),
        flat_rows,
    )
