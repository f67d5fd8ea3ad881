"""``whatwhere add``, ``remove``, ``list``, ``check``, ``compact`` and ``reindex``: a catalog's upkeep."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import whatwhere as ww
from whatwhere.answer_rows import metadata_cells
from whatwhere.cli.inputs import Inputs, open_catalog, open_cluster
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    CatalogPath,
    LabelBy,
    LabelColumn,
    Mask,
    Metadata,
    Neural,
    Region,
    Scheduler,
    Threads,
    parse_region,
    path_argument,
)
from whatwhere.cli.outputs import check_folder
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    form_of,
    present,
    print_csv,
    print_json,
)
from whatwhere.cli.terminal import Row, print_table, say

if TYPE_CHECKING:
    from whatwhere.catalog.reports import Outcome

_PAGE = 10_000


def add(
    path: CatalogPath,
    images: Annotated[list[Path], path_argument("IMAGE", "Files, folders, or CSV or XLSX product lists.")],
    label: Annotated[
        str | None, Option(metavar="TEXT", help="Make all the pictures views of this one object.")
    ] = None,
    label_by: LabelBy = "name",
    label_column: LabelColumn = None,
    mask: Mask = None,
    region: Region = None,
    metadata: Metadata = None,
    neural: Neural = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Add pictures to a catalog, and create it if need be.

    A picture that is already there is not stored again, so the same command resumes an interrupted run.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    parsed = None if metadata is None else parse_metadata(metadata)
    if not path.exists():
        # The parent is tested, as another writer would refuse a new catalog that holds a test file.
        check_folder(path.parent)
    inputs, catalog = Inputs(images), ww.Catalog(path, neural)
    if any(image.exists() for image in inputs.arguments):
        catalog.ensure_weights()  # A download has a progress bar of its own.
    with (
        open_cluster(scheduler) as executor,
        progress_bar("Adding") as progress,
        without_refusals() as refusals,
    ):
        report = catalog.add(
            inputs.arguments,
            label=label,
            label_by=label_by,
            label_column=label_column,
            mask=mask,
            region=parse_region(region),
            metadata=parsed,
            executor=executor,
            progress=progress,
            grade=True,
        )
        refusals += (outcome.error for outcome in report.refused)
    present(inputs.in_order(map(_record_of, report.outcomes)), _rows_of_outcome, form)


def remove(
    path: CatalogPath,
    labels: Annotated[list[str], Argument(metavar="LABEL", help="As `list` shows them.")],
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Take objects out of a catalog."""
    form = form_of(as_json, as_csv)
    catalog = open_catalog(path)

    def remove_one(label: str) -> Record:
        try:
            catalog.remove(label)
        except ww.CatalogError as error:
            return {"label": label, "error": str(error)}
        return {"label": label, "status": "removed"}

    present(map(remove_one, labels), lambda record: [record], form, len(labels))


def list_objects(
    path: CatalogPath,
    query: Annotated[
        str, Option(metavar="WORDS", help="Only objects whose label or metadata hold all these words.")
    ] = "",
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List a catalog's objects, in natural order."""
    form = form_of(as_json, as_csv)
    catalog = open_catalog(path)
    if not catalog:
        say("The catalog is empty.")
    elif not catalog.objects(query=query, limit=1):
        say("No object matches.")
    # Version 0.2.0 stored metadata nested almost to Python's default limit, and printing it recurses.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1200))
    present(_objects(catalog, query), rows_of_object, form, csv_rows_of=flat_rows_of_object)


def check(
    path: CatalogPath,
    repair: Annotated[bool, Option("--repair", help="Rebuild a damaged index from the pictures.")] = False,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Read all of a catalog, and say what is damaged."""
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    with progress_bar("Checking"):
        report = open_catalog(path).check(repair=repair)
    findings = {"repaired": report.repaired, "problem": report.problems, "damaged": report.damaged_labels}
    findings["ok"] = ["nothing is damaged"] * report.ok
    rows = [{"status": status, "detail": line} for status, lines in findings.items() for line in lines]
    if form == "json":
        print_json(report.to_json())
    elif form == "csv":
        print_csv(rows)
    else:
        print_table(rows, headed=False)
    if not report.ok:
        raise Exit(1)


def compact(
    path: CatalogPath, threads: Threads = None, as_json: AsJson = False, as_csv: AsCsv = False
) -> None:
    """Erase removed objects from the disk, and merge small files."""
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    catalog = open_catalog(path)
    before = _bytes_in(path)
    with progress_bar("Compacting"):
        catalog.compact()
    record = {"objects": len(catalog), "bytes_before": before, "bytes_after": _bytes_in(path)}
    present(
        [record],
        lambda sizes: [{key.replace("_", " "): f"{sizes[key]:,}" for key in sizes}],
        form,
        csv_rows_of=lambda each: [each],
    )


def reindex(
    path: CatalogPath,
    neural: Neural = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Index a catalog's stored pictures again. Queries go on meanwhile, and an interruption loses nothing.

    --neural turns it over to using the networks, and --no-neural to doing without.
    """
    from whatwhere.neural import ensure_weights

    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    catalog = open_catalog(path)
    if catalog.is_neural if neural is None else neural:
        ensure_weights()
    with open_cluster(scheduler) as executor, progress_bar("Indexing") as progress:
        lost = catalog.reindex(neural=neural, executor=executor, progress=progress)
    unfindable = [{"label": label, "view": view} for label, view in lost]
    record = {"objects": len(catalog), "neural": catalog.is_neural, "unfindable": unfindable}
    row = record | {"neural": "yes" if catalog.is_neural else "no", "unfindable": len(lost)}
    present([record], lambda _: [row], form)


@contextmanager
def without_refusals() -> Iterator[list[Exception | None]]:
    """Hold back the warnings about the errors that the block lists, as their records tell of them."""
    refusals: list[Exception | None] = []
    with warnings.catch_warnings(record=True) as warned:
        yield refusals
    told = set(map(str, refusals))
    for warning in warned:
        if str(warning.message) not in told:
            warnings.warn(warning.message, stacklevel=1)


def parse_metadata(text: str) -> Record:
    try:
        metadata = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ww.ArgumentError(f"--metadata is not JSON: {error}") from error
    if not isinstance(metadata, dict):
        raise ww.ArgumentError(f'--metadata must be a JSON object such as {{"price": 5}}, got {text}')
    return metadata


def _record_of(outcome: "Outcome") -> Record:
    return outcome.to_json() | ({"grade": outcome.grade.to_json()} if outcome.grade else {})


def _objects(catalog: "ww.Catalog", query: str) -> Iterator[Record]:
    page = catalog.objects(query=query, limit=_PAGE)
    while page:
        yield from (entry.to_json() for entry in page)
        page = catalog.objects(query=query, after=page[-1].label, limit=_PAGE)


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def _rows_of_outcome(record: Record) -> list[Row]:
    if (grade := record.get("grade")) is None:
        return [record]
    return [record | {"grade": ": ".join(filter(None, [grade["level"], " ".join(grade["reasons"])]))}]


def flat_rows_of_object(record: Record) -> list[Row]:
    return [
        {"label": record["label"], "views": record["views"]} | metadata_cells(record["metadata"], ["views"])
    ]


def rows_of_object(record: Record) -> list[Row]:
    row = {"label": record["label"], "views": record["views"]}
    if record["metadata"]:
        row["metadata"] = json.dumps(record["metadata"], ensure_ascii=False)
    return [row]
