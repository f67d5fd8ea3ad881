"""``whatwhere train pixels`` and ``train blocks``, and what ``classify`` does with their models."""

from pathlib import Path
from typing import Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import AsJson, ModelOutput, Seed, Threads, features_option, path_argument
from whatwhere.cli.outputs import Drawings, prepare_output
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import Form, Record, conclude, present, rows_of_photo
from whatwhere.cli.terminal import Row, print_figures


def train_pixels(
    folder: Annotated[Path, path_argument("FOLDER", "With images/, and masks/ of the same names.")],
    output: ModelOutput,
    cues: Annotated[
        str | None, features_option("Use these, such as colour,texture, rather than choose.", "--cues")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Learn from masks which pixels show skin, or any other class of colours."""
    ww.set_threads(threads)
    prepare_output(output, "model", [folder])
    named = None if cues is None else [name.strip() for name in cues.split(",")]
    with progress_bar("Training") as progress:
        model = ww.PixelClassifier.train(folder, cues=named, seed=seed, progress=progress)
    model.save(output)
    area = model.validation and round(model.validation, 4)
    figures = {
        "Cues": ", ".join(model.cues),
        "ROC area on held-out photos": area or "unknown: too few photos",
    }
    record = {"output": str(output), "cues": model.cues, "roc_area": area}
    conclude(record, lambda: print_figures(figures), as_json)


def train_blocks(
    folder: Annotated[Path, path_argument("FOLDER", "A subfolder a concept, or images/ and masks/CONCEPT/.")],
    output: ModelOutput,
    block: Annotated[int | None, Option(metavar="PIXELS", help="A block's side, rather than choose.")] = None,
    features: Annotated[
        str | None, features_option("Fuse these, rather than the usual colour and texture.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Learn to label each block of a picture with a concept, such as sky, water or grass."""
    ww.set_threads(threads)
    prepare_output(output, "model", [folder])
    with progress_bar("Training") as progress:
        model = ww.BlockClassifier.train(folder, block=block, features=features, seed=seed, progress=progress)
    model.save(output)
    concepts, report = model.classifier.labels, model.classifier.report
    figures = {
        "Concepts": ", ".join(concepts),
        "Learned from": f"{report.pictures:,} blocks of {model.block} pixels",
        "Accuracy on held-out pictures": "unknown: a concept has too few pictures"
        if report.accuracy is None
        else f"{report.accuracy:.1%}",
    }
    record = {"output": str(output), "labels": concepts, "block": model.block} | report.to_json()
    conclude(record, lambda: print_figures(figures), as_json)


def classify_regions(
    path: Path,
    model: "ww.PixelClassifier | ww.BlockClassifier",
    photos: list[Path],
    draw: Path | None,
    masks: Path | None,
    form: Form,
) -> None:
    """Each photo's answer is drawn and dropped at once, as a mask is as large as its photo."""
    from PIL import Image

    if masks is not None and not isinstance(model, ww.PixelClassifier):
        raise ww.ArgumentError(f"{path}: --masks is for a model from `whatwhere train pixels`")
    inputs = Inputs(photos)
    drawings = Drawings(draw, [path], inputs.pictures)
    mask_files = Drawings(masks, [path], inputs.pictures, ".png")

    def describe(photo: Path, _: None) -> Record:
        if isinstance(model, ww.BlockClassifier):
            found = model.label(photo)
            return found.to_json() | drawings.save(photo, lambda: found.draw(photo))
        mask = model.mask(photo)
        drawn = drawings.save(photo, lambda: model.draw(photo, mask))
        saved = mask_files.save(photo, lambda: Image.fromarray(mask).convert("L"), "mask")
        return {"share": round(float(mask.mean()), 4)} | drawn | saved

    present(inputs.records([None] * len(inputs.pictures), describe), _rows, form, len(inputs))


def _rows(record: Record) -> list[Row]:
    if "shares" in record:
        shares = record["shares"].items()
        return rows_of_photo(
            record, ({"label": label, "share": f"{part:.1%}"} for label, part in shares if part)
        )
    mask = {"mask": record["mask"]} if "mask" in record else {}
    return rows_of_photo(record, [{"share": f"{record['share']:.1%}"} | mask])
