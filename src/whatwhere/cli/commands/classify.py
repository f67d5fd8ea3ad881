"""``whatwhere train classifier`` and ``classify``: which class a picture shows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import whatwhere as ww
from whatwhere.cli.commands.segment import classify_regions
from whatwhere.cli.inputs import Inputs, open_cluster, open_model
from whatwhere.cli.options import (
    AsCsv,
    AsJson,
    Draw,
    ModelOutput,
    Neural,
    Photos,
    Scheduler,
    Seed,
    Threads,
    Top,
    features_option,
    path_argument,
)
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import (
    Record,
    conclude,
    form_of,
    present,
    rows_of_photo,
)
from whatwhere.cli.terminal import Row, print_figures, print_table

if TYPE_CHECKING:
    from whatwhere.categories.training.report import TrainingReport

_MAX_HARDEST_CLASSES = 3


def train_classifier(
    folder: Annotated[
        Path, path_argument("FOLDER", "With a subfolder for each class, or a table of file and class.")
    ],
    output: ModelOutput,
    features: Annotated[
        str | None, features_option("Fuse these, such as gist,lbp,vlad:orb, rather than choose.")
    ] = None,
    classifier: Annotated[
        str,
        Option(
            "--classifier",
            "--method",
            metavar="NAME",
            help="ridge, nearest, gaussian, discriminant, svm, svm:rbf, network...",
        ),
    ] = "ridge",
    priors: Annotated[
        Literal["equal", "counted"], Option(help="Expect each class as often, or as often as in FOLDER.")
    ] = "equal",
    neural: Neural = None,
    seed: Seed = 0,
    draw: Draw = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Learn to tell classes of pictures apart, choosing the features by cross-validation.

    --draw saves a plot of that choice, and any eigenfaces.
    """
    from whatwhere.categories.classifier import CLASSICAL
    from whatwhere.neural.choice import choose_networks

    ww.set_threads(threads)
    prepare_output(output, "model", [folder])
    drawings = Drawings(draw, [folder])
    if features is None and folder.exists():  # A download has a progress bar of its own.
        neural = choose_networks(neural, CLASSICAL)
    with open_cluster(scheduler) as executor, progress_bar("Training") as progress:
        model = ww.Classifier.train(
            folder,
            features=features,
            classifier=classifier,
            priors=priors,
            neural=neural,
            executor=executor,
            progress=progress,
            seed=seed,
        )
    model.save(output)
    drawn = drawings.save_all(lambda: {"features": model.report.draw()} | model.draw_bases())
    record = {"output": str(output), "labels": model.labels} | model.report.to_json() | drawn
    conclude(record, lambda: print_report(model.report, len(model.labels)), as_json)


def classify(
    model: Annotated[
        Path, path_argument("MODEL", "From `whatwhere train classifier`, `pixels` or `blocks`.")
    ],
    photos: Photos,
    top: Top = 1,
    reject: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="Answer (stranger) for pictures of no known class, and for this share of the others.",
        ),
    ] = 0,
    draw: Draw = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Save a pixel model's masks here.")] = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Say which class each picture shows, and how likely that is.

    --top, --reject and --scheduler are for classes of whole pictures, and --draw for pixels and blocks.
    """
    form = form_of(as_json, as_csv)
    ww.set_threads(threads)
    trained = open_model(model)
    if not isinstance(trained, ww.Classifier):
        if not isinstance(trained, ww.PixelClassifier | ww.BlockClassifier):
            raise ww.ModelError(f"{model}: this model is no classifier: give it to `whatwhere detect`")
        if top > 1 or reject or scheduler:
            raise ww.ArgumentError(
                f"{model}: --top, --reject and --scheduler are for whole pictures' classes"
            )
        classify_regions(model, trained, photos, draw, masks, form)
        return
    if draw or masks:
        raise ww.ArgumentError(f"{model}: --draw and --masks are for models of pixels or blocks")
    inputs = Inputs(photos)

    def describe(photo: Path, answer: ww.Prediction) -> Record:
        likeliest = {label: round(score, 4) for label, score in list(answer.scores.items())[:top]}
        return answer.to_json() | ({"scores": likeliest} if top > 1 else {})

    with open_cluster(scheduler) as executor:
        answers = trained.classify_many(inputs.paths, reject=reject, executor=executor)
        present(inputs.records(answers, describe), _rows_of_answer, form, len(inputs))


def _rows_of_answer(record: Record) -> list[Row]:
    scores = {record["label"]: record["score"]} | record.get("scores", {})
    return rows_of_photo(
        record, ({"label": label, "score": f"{score:.3f}"} for label, score in scores.items())
    )


def print_report(report: "TrainingReport", class_count: int) -> None:
    print_table(
        [
            {
                "feature": name,
                "accuracy alone": f"{report.candidates[name]:.1%}" if report.candidates else "-",
                "weight": f"{report.features[name]:.0%}" if name in report.features else "-",
            }
            for name in report.features | report.candidates
        ]
    )
    print()
    hardest = sorted((accuracy, label) for label, accuracy in report.classes.items() if accuracy < 1)
    figures = {
        "Learned from": f"{report.pictures:,} pictures of {class_count:,} classes",
        "Copies left out": report.duplicates,
        "Chose": f"{' + '.join(report.features)}, with the classifier {report.classifier}",
        "Cross-validated accuracy": "unknown" if report.accuracy is None else f"{report.accuracy:.1%}",
        "Hardest classes": ", ".join(
            f"{label} ({accuracy:.0%})" for accuracy, label in hardest[:_MAX_HARDEST_CLASSES]
        ),
    }
    print_figures({name: value for name, value in figures.items() if value})
