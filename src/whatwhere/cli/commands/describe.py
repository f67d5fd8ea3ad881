"""``whatwhere describe``: any feature of pictures, as numbers or as a drawing."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import CSV_HELP, JSON_HELP, Draw, Images, Mask, Threads, output_option
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.records import Form, Presenter, Record, form_of, present
from whatwhere.cli.terminal import Row
from whatwhere.feature_registry import FAMILIES

if TYPE_CHECKING:
    from PIL.Image import Image

    from whatwhere.descriptions.tables import ColumnArrays, Describer

_VALUES_SHOWN = 9


def _list_features(context: typer.Context, asked: bool) -> None:
    """Options that are given are read before missing ones are refused, and the eager forms first."""
    if asked:
        members = [(family, *member) for family in FAMILIES for member in FAMILIES[family].items()]
        records = ({"feature": name, "family": family, "use": use} for family, name, use in members)
        present(
            records, _listed, form_of(*(context.params.get(name, False) for name in ("as_json", "as_csv")))
        )
        raise typer.Exit


def _listed(record: Record) -> list[Row]:
    return [{"feature": record["feature"], "family": record["family"], "choose it for": record["use"]}]


def describe(
    images: Images,
    feature: Annotated[
        str, Option("--feature", "--features", metavar="NAME", help="See --list.", show_default=False)
    ],
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="An argument of the feature, as JSON or text."),
    ] = None,
    grid: Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="Describe each cell of a grid.")] = None,
    mask: Mask = None,
    output: Annotated[Path | None, output_option("Save all the values here, as .npz, .csv or .json.")] = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: Annotated[bool, Option("--json", help=JSON_HELP, is_eager=True)] = False,
    as_csv: Annotated[bool, Option("--csv", help=CSV_HELP, is_eager=True)] = False,
    _list: Annotated[
        bool, Option("--list", help="List the features and exit.", callback=_list_features)
    ] = False,
) -> None:
    """Compute a feature of each picture."""
    from whatwhere.descriptions import exports
    from whatwhere.descriptions.tables import Describer
    from whatwhere.image.batch import answer_each

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    describer = Describer(feature, dict(map(_parse_setting, settings or ())), _parse_grid(grid), mask)
    inputs = Inputs(images)
    if output is not None:
        prepare_output(output, "description", [*inputs.paths, mask])
    drawings = Drawings(draw, [mask], inputs.pictures)

    def record(image: Path, columns: "ColumnArrays") -> Record:
        drawn = drawings.save(image, lambda: _drawing(describer, image, columns))
        return {"feature": feature, "columns": columns} | drawn

    def described() -> Iterator[tuple[Path, "ColumnArrays"]]:
        for each in inputs.records(answer_each(describer, [*inputs.paths], None), record):
            if columns := each.pop("columns", None):
                yield Path(each["image"]), columns
                each |= exports.as_json(columns) if as_json and output is None else _summary(columns, form)
            presenter.show(each)

    if as_csv and output is None:  # The values can be millions, so they are written as they come.
        with Presenter(lambda _: [], "table", len(inputs)) as presenter:
            exports.write_csv(described(), sys.stdout.buffer)
        return
    with Presenter(lambda each: [each], form, len(inputs)) as presenter:
        if output is None:
            for _ in described():
                pass
        else:
            exports.export(described(), output)


def _drawing(describer: "Describer", image: Path, columns: "ColumnArrays") -> "Image":
    from whatwhere.descriptions.views import draw_description

    return draw_description(describer, image, columns)


def _parse_setting(text: str) -> tuple[str, Any]:
    key, is_pair, value = text.partition("=")
    if not is_pair:
        raise ww.ArgumentError(f"--set needs KEY=VALUE, got {text!r}")
    with suppress(ValueError):
        return key.replace("-", "_"), json.loads(value.lower().replace("none", "null"))
    return key.replace("-", "_"), value


def _parse_grid(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if (sides := re.fullmatch(r"(\d+)(?:x(\d+))?", text, re.IGNORECASE)) is None:
        raise ww.ArgumentError(f"--grid must be ROWSxCOLUMNS, such as 4x4, got {text!r}")
    return int(sides[1]), int(sides[2] or sides[1])


def _summary(columns: "ColumnArrays", form: Form) -> Row:
    """The number of rows, and for people the values where there are few."""
    rows = len(next(iter(columns.values())))
    if form != "table":
        return {"rows": rows}
    return {
        name: " ".join(f"{value:.4g}" for value in column.flat)
        if rows == 1 and column.size <= _VALUES_SHOWN
        else " x ".join(map(str, column.shape))
        for name, column in columns.items()
    }
