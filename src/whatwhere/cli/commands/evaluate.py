"""``whatwhere evaluate``: scoring a catalog or a trained model on a labelled folder."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import open_catalog, open_model
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Coco,
    Draw,
    Neural,
    Threads,
    path_argument,
)
from whatwhere.cli.outputs import Drawings, check_folder, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Form,
    conclude,
    form_of,
    print_csv,
    print_json,
)
from whatwhere.cli.terminal import Row, print_figures, print_table, say
from whatwhere.errors import ArgumentError

if TYPE_CHECKING:
    from whatwhere.datasets.splits import Split
    from whatwhere.evaluate import ClassificationReport, DetectionReport, RecognitionReport, RetrievalReport


def evaluate(
    paths: Annotated[
        list[Path],
        path_argument(
            "[MODEL] FOLDER",
            "A classifier and a folder a class, or a detector and pictures with boxes. "
            "With no model: truth.csv, with objects/ and queries/, or images/.",
        ),
    ],
    catalog: Annotated[
        Path | None,
        Option("--catalog", metavar="CATALOG", help="Ask this catalog, not the folder's pictures."),
    ] = None,
    split: Annotated[
        Literal["train", "val", "test"] | None,
        Option(help="The part of the folder to score a model on, rather than test or else val."),
    ] = None,
    overlap: Annotated[
        float | None, Option(metavar="X", help="The least intersection over union of a hit, rather than 0.5.")
    ] = None,
    neural: Neural = None,
    coco: Coco = None,
    draw: Draw = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Score a model, or find or search, on a labelled folder.

    --draw saves a model's plots and its worst mistakes, or each photo on which find failed.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    has_model_options = any(option is not None for option in (split, overlap, coco))
    match paths:
        case [model, folder] if catalog is None and neural is None:
            _score_model(model, folder, split or "test", overlap, draw, coco, form)
        case [folder] if not (has_model_options or folder.is_file()):
            _score_catalog(folder, catalog, neural, draw, form)
        case _:
            raise ArgumentError(
                "give MODEL FOLDER [--split, --overlap, --coco, --draw], "
                "or else FOLDER [--catalog, --neural, --draw]"
            )


def _score_catalog(
    folder: Path, catalog: Path | None, neural: bool | None, draw: Path | None, form: Form
) -> None:
    from whatwhere.evaluate import RecognitionReport, evaluate_folder

    if draw is not None:
        if (folder / "images").is_dir() and not (folder / "queries").is_dir():
            raise ArgumentError(f"{folder}: --draw is for a model or a recognition folder, not for retrieval")
        check_folder(draw)
    opened = None if catalog is None else open_catalog(catalog, neural)
    with progress_bar("Evaluating") as progress:
        report = evaluate_folder(folder, opened, neural=neural, progress=progress)
    record = report.to_json()
    rows, figures = _recognition(report) if isinstance(report, RecognitionReport) else _retrieval(report)
    if draw is not None and isinstance(report, RecognitionReport):
        record["drawings"] = [str(file) for file in report.draw(draw)]
        figures = {**figures, "Drawings": f"{len(record['drawings'])} in {draw}"}
    if form == "json":
        print_json(record)
    else:
        _print_tables(rows, figures, form)


def _print_tables(rows: list[Row], figures: Row, form: Form) -> None:
    if form == "csv":  # The figures do not fit its columns.
        print_csv(rows)
        for name, value in figures.items():
            say(f"{name}: {value}")
        return
    if rows:
        print_table(rows)
        print()
    print_figures(figures)


def _recognition(report: "RecognitionReport") -> tuple[list[Row], Row]:
    figures = {
        "Best answer right": f"{report.right} of {report.queries} queries ({report.accuracy:.1%})",
        "Instances": f"{report.found} found, {report.missed} missed, {report.wrong} wrong",
        "False accepts": f"{report.false_accepts} of {report.negatives} queries that show no object",
    }
    columns = ["missed", "wrong"]
    if marked := report.marked_objects:
        columns += ["unnamed", "loosely_boxed", "misnamed"]
        judged = report.misnamed_answers + report.named_objects
        figures |= {
            "Named": f"{report.named_objects} of {marked} marked objects ({report.named:.1%})",
            "Boxed": f"{report.boxed_objects} of {marked} marked objects ({report.boxed:.1%})",
            "Misnamed": f"{report.misnamed_answers} of {judged} judged answers ({report.misnamed:.1%})",
        }
    # A shelf has too many labels for a line, so with boxes the table counts them, and the JSON names them.
    cell = len if marked else ", ".join
    failures: list[Row] = [
        {"query": failure.query, "best answer": "right" if failure.is_best_right else "wrong"}
        | {column.replace("_", " "): cell(getattr(failure, column)) for column in columns}
        for failure in report.failures
    ]
    return failures, figures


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


def _score_model(
    path: Path,
    folder: Path,
    split: "Split",
    overlap: float | None,
    draw: Path | None,
    coco: Path | None,
    form: Form,
) -> None:
    """Whatever could stop the results from being written is checked before the pictures are read."""
    from whatwhere.evaluate import DetectionReport, evaluate_model
    from whatwhere.evaluate.models import Detects
    from whatwhere.storage import write_atomically

    model = open_model(path)
    if not isinstance(model, Detects) and (overlap is not None or coco is not None):
        raise ArgumentError(f"{path}: --overlap and --coco are for detectors, and this is none")
    if coco is not None:
        prepare_output(coco, "file of COCO results", [path, folder])
    drawings = Drawings(draw, [path, folder])
    with progress_bar("Evaluating") as progress:
        min_iou = 0.5 if overlap is None else overlap
        report = evaluate_model(model, folder, overlap=min_iou, split=split, progress=progress)

    if coco is not None and isinstance(report, DetectionReport):
        write_atomically(coco, [json.dumps(report.to_coco()).encode()])
    conclude(
        report.to_json() | drawings.save_all(report.drawings),
        lambda: _print_report(report, form),
        form == "json",
    )


def _print_report(report: "ClassificationReport | DetectionReport", form: Form) -> None:
    from whatwhere.evaluate import DetectionReport

    classes, figures = _detection(report) if isinstance(report, DetectionReport) else _classification(report)
    figures = {**figures, "Pictures also in training": report.training_pictures or 0}
    _print_tables(classes, {name: value for name, value in figures.items() if value}, form)


def _shown(figure: float, form: str = ".3f") -> str:
    return "-" if math.isnan(figure) else format(figure, form)


def _detection(report: "DetectionReport") -> tuple[list[Row], Row]:
    classes: list[Row] = [
        {
            "class": label,
            "objects": each.objects,
            "found": each.found,
            "false alarms": each.false_alarms,
            "AP": _shown(each.average_precision),
            "COCO AP": _shown(each.coco_average_precision),
            "recall at equal error": _shown(each.recall_at_equal_error, ".1%"),
        }
        for label, each in report.classes.items()
    ]
    return classes, {
        "Pictures": len(report.box_set.pictures),
        f"Mean AP at {report.overlap:g} overlap": _shown(report.mean_average_precision),
        "Mean COCO AP": _shown(report.coco_average_precision),
        "Not in the model": ", ".join(report.unknown_to_model),
        "Not in the set": ", ".join(report.unknown_to_set),
    }


def _classification(report: "ClassificationReport") -> tuple[list[Row], Row]:
    classes: list[Row] = [
        {
            "class": label,
            "pictures": each.pictures,
            "accuracy": _shown(each.accuracy, ".1%"),
            "precision": _shown(each.precision, ".1%"),
            "ROC area": _shown(each.roc_area),
            "AP": _shown(each.average_precision),
            "most taken for": _most_taken_for(report, label),
        }
        for label, each in report.classes.items()
    ]
    return classes, {
        "Right": f"{report.right} of {report.pictures} pictures ({report.accuracy:.1%})",
        "Mean over classes": f"{report.mean_class_accuracy:.1%}",
        "Not in the model": ", ".join(report.unknown_to_model),
    }


def _most_taken_for(report: "ClassificationReport", label: str) -> str:
    counts = dict(zip(report.labels, report.confusion[report.labels.index(label)], strict=True)) | {label: 0}
    other = max(counts, key=counts.__getitem__)
    return f"{other} ({counts[other]})" if counts[other] else ""
