"""``whatwhere evaluate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.opening import open_catalog
from whatwhere.cli.options import AsJson, Threads, path_argument
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import print_json
from whatwhere.cli.terminal import Row, print_table

if TYPE_CHECKING:
    from whatwhere.evaluate import RecognitionReport, RetrievalReport


def evaluate(
    folder: Annotated[Path, path_argument("FOLDER", "truth.csv, with objects/ and queries/, or images/.")],
    catalog: Annotated[
        Path | None,
        Option("--catalog", metavar="CATALOG", help="Ask this catalog, not the folder's pictures."),
    ] = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Score find or search on a labelled folder."""
    from whatwhere.evaluate import RecognitionReport, evaluate_folder

    ww.set_threads(threads)
    opened = None if catalog is None else open_catalog(catalog)
    with progress_bar("Evaluating") as progress:
        report = evaluate_folder(folder, opened, progress=progress)
    if as_json:
        print_json(report.to_json())
        return
    failures, figures = _recognition(report) if isinstance(report, RecognitionReport) else _retrieval(report)
    if failures:
        print_table(failures)
        print()
    print_table([{"name": name, "value": value} for name, value in figures.items()], headed=False)


def _recognition(report: "RecognitionReport") -> tuple[list[Row], Row]:
    failures: list[Row] = [
        {
            "query": failure.query,
            "best answer": "right" if failure.is_best_right else "wrong",
            "missed": ", ".join(failure.missed),
            "wrong": ", ".join(failure.wrong),
        }
        for failure in report.failures
    ]
    return failures, {
        "Best answer right": f"{report.right} of {report.queries} queries ({report.accuracy:.1%})",
        "Instances": f"{report.found} found, {report.missed} missed, {report.wrong} wrong",
        "False accepts": f"{report.false_accepts} of {report.negatives} queries that show no object",
    }


def _retrieval(report: "RetrievalReport") -> tuple[list[Row], Row]:
    failures: list[Row] = [
        {
            "query": failure.query,
            "AP": f"{failure.average_precision:.2f}",
            "missed": ", ".join(failure.missed),
            "wrong": ", ".join(failure.wrong),
        }
        for failure in report.failures
    ]
    return failures, {
        "Queries": report.queries,
        "Mean average precision": f"{report.mean_average_precision:.3f}",
        "Right among the first hits": f"{report.mean_right:.3f} of {report.mean_group_size:.3g}",
    }
