"""``whatwhere align``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from typer import Option

import whatwhere as ww
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Draw,
    Explain,
    Threads,
    output_option,
    path_argument,
)
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    failure_in_pair,
    form_of,
    matrix_rows,
    present,
)
from whatwhere.cli.terminal import Row, say
from whatwhere.feature_registry import FeatureName

if TYPE_CHECKING:
    from PIL.Image import Image

Model: TypeAlias = Literal["projective", "affine", "similarity", "euclidean", "translation"]
Show: TypeAlias = Literal["warped", "overlay", "difference"]


def align(
    a: Annotated[Path, path_argument("A", "The picture that the matrix maps from.")],
    b: Annotated[Path, path_argument("B", "The picture that it maps to.")],
    model: Annotated[Model, Option(help="The kind of transform.")] = "projective",
    features: Annotated[FeatureName, Option(help="The keypoints and descriptors to match.")] = "sift",
    output: Annotated[
        Path | None, output_option("Refine on the grey values, and save A in B's frame.")
    ] = None,
    show: Annotated[Show | None, Option(help="What the output shows.  [default: warped]")] = None,
    draw: Draw = None,
    explain: Explain = False,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Find the transform from one picture to another."""
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    if output is not None:
        prepare_output(output, "picture", [a, b])
    elif show is not None:
        raise ww.ArgumentError("--show needs -o FILE, the picture to save")
    drawings = Drawings(draw, [a, b])
    try:
        with progress_bar("Aligning"):
            fit, explanation = _aligned(
                a, b, {"model": model, "features": features}, output is not None, explain
            )
    except ww.ImageError as error:
        record = failure_in_pair(a, b, error)
    else:
        record = {"matrix": None, "inliers": 0} if fit is None else fit.to_json()
        if explanation is not None:
            record["reason"] = explanation.reason
            for line in explanation.lines:
                say(line)
        if output is not None and fit is not None:
            record |= _save(getattr(fit, show or "warped")(), output)
        record |= drawings.save_as(f"{a.stem}-{b.stem}", lambda: _side_by_side(a, b, fit))
    present([record], _rows, form)
    if output is not None and "output" not in record:
        raise ww.WhatwhereError(f"{output}: not written, as the pictures do not match")


def _aligned(
    a: Path, b: Path, options: dict[str, Any], register: bool, explain: bool
) -> "tuple[ww.Alignment | None, ww.AlignmentExplanation | None]":
    if not explain:
        return (ww.register if register else ww.align)(a, b, **options), None
    explanation = ww.explain_alignment(a, b, **options)
    fit = explanation.alignment
    return ww.register(a, b, **options) if fit and register else fit, explanation


def _save(picture: "Image", output: Path) -> Record:
    from whatwhere.storage.pictures import save_picture

    save_picture(picture, output)
    return {"output": str(output)}


def _side_by_side(a: Path, b: Path, fit: "ww.Alignment | None") -> "Image":
    from whatwhere.image.drawing import draw_matches

    if fit is None:
        return draw_matches(a, b, [], [])
    return draw_matches(a, b, fit.points_a, fit.points_b, fit.outline)


def _rows(record: Record) -> list[Row]:
    return matrix_rows(record, "(none: the pictures do not match; --explain says why)")
