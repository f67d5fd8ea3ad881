"""``whatwhere align``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from typer import Option

import whatwhere as ww
from whatwhere.cli.drawings import Drawings
from whatwhere.cli.options import AsJson, Draw, Threads, path_argument
from whatwhere.cli.records import Record, failure, present
from whatwhere.cli.terminal import Row
from whatwhere.mosaic.feature_names import FeatureName

if TYPE_CHECKING:
    from PIL.Image import Image

Model: TypeAlias = Literal["projective", "affine", "similarity", "euclidean", "translation"]


def align(
    a: Annotated[Path, path_argument("A", "The picture that the matrix maps from.")],
    b: Annotated[Path, path_argument("B", "The picture that it maps to.")],
    model: Annotated[Model, Option(help="The kind of transform.")] = "projective",
    features: Annotated[FeatureName, Option(help="The keypoints and descriptors to match.")] = "sift",
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find the transform from one picture to another."""
    ww.set_threads(threads)
    try:
        fit = ww.align(a, b, model=model, features=features)
    except ww.ImageError as error:
        record = failure(b if str(error).startswith(f"{b}: ") else a, error)
    else:
        record = {"matrix": None, "inliers": 0} if fit is None else fit.to_json()
        record |= Drawings(draw, [(a, f"{a.stem}-{b.stem}")], [b]).save(a, lambda: _side_by_side(a, b, fit))
    present([record], _rows, as_json)


def _side_by_side(a: Path, b: Path, fit: "ww.Alignment | None") -> "Image":
    from whatwhere.image.drawing import draw_matches

    if fit is None:
        return draw_matches(a, b, [], [])
    return draw_matches(a, b, fit.points_a, fit.points_b, fit.outline)


def _rows(record: Record) -> list[Row]:
    matrix = [" ".join(f"{value: .6e}" for value in row) for row in record["matrix"] or ()]
    first, *rest = matrix or ["(none: the pictures do not match)"]
    return [record | {"matrix": first}, *({"matrix": row} for row in rest)]
