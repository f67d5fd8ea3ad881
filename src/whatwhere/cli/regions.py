"""``whatwhere train pixels`` and ``train blocks``, and what ``classify`` does with their models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import whatwhere as ww
from whatwhere.cli.drawings import Drawings
from whatwhere.cli.inputs import Inputs
from whatwhere.cli.options import AsJson, ModelOutput, Seed, Threads, path_argument
from whatwhere.cli.outputs import check_folder, prepare_model_file
from whatwhere.cli.progress import progress_bar
from whatwhere.cli.records import Record, present, print_json, rows_of_photo
from whatwhere.cli.terminal import Row, print_figures, say

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def train_pixels(
    folder: Annotated[Path, path_argument("FOLDER", "With images/, and masks/ of the same names.")],
    output: ModelOutput,
    cues: Annotated[
        str | None, Option(metavar="A,B", help="Use these, such as colour,texture, rather than choose.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Learn from masks which pixels show skin, or any other class of colours."""
    ww.set_threads(threads)
    prepare_model_file(output, folder)
    named = None if cues is None else [name.strip() for name in cues.split(",")]
    with progress_bar("Training") as progress:
        model = ww.PixelClassifier.train(folder, cues=named, seed=seed, progress=progress)
    model.save(output)
    area = model.validation and round(model.validation, 4)
    figures = {
        "Cues": ", ".join(model.cues),
        "ROC area on held-out photos": area or "unknown: too few photos",
    }
    _report(output, {"cues": model.cues, "roc_area": area}, figures, as_json)


def train_blocks(
    folder: Annotated[Path, path_argument("FOLDER", "A subfolder a concept, or images/ and masks/CONCEPT/.")],
    output: ModelOutput,
    block: Annotated[int | None, Option(metavar="PIXELS", help="A block's side, rather than choose.")] = None,
    features: Annotated[
        str | None, Option(metavar="A,B", help="Fuse these, rather than the usual colour and texture.")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Learn to label each block of a picture with a concept, such as sky, water or grass."""
    ww.set_threads(threads)
    prepare_model_file(output, folder)
    with progress_bar("Training") as progress:
        model = ww.BlockClassifier.train(folder, block=block, features=features, seed=seed, progress=progress)
    model.save(output)
    concepts, report = model.classifier.labels, model.classifier.report
    figures = {
        "Concepts": ", ".join(concepts),
        "Learned from": f"{report.pictures:,} blocks of {model.block} pixels",
        "Accuracy within these pictures": "unknown" if report.accuracy is None else f"{report.accuracy:.1%}",
    }
    _report(output, {"labels": concepts, "block": model.block} | report.to_json(), figures, as_json)


def classify_regions(
    path: Path,
    model: "ww.PixelClassifier | ww.BlockClassifier",
    photos: list[Path],
    draw: Path | None,
    masks: Path | None,
    as_json: bool,
) -> None:
    """Each photo's answer is drawn and dropped at once, as a mask is as large as its photo."""
    if masks is not None and not isinstance(model, ww.PixelClassifier):
        raise ww.ArgumentError(f"{path}: --masks is for a model from `whatwhere train pixels`")
    check_folder(masks, "--masks")
    inputs = Inputs(photos)
    drawings = Drawings(draw, inputs.pictures, [path])
    mask_files = _MaskFiles(masks, inputs.pictures, [path])

    def describe(photo: Path, _: None) -> Record:
        if isinstance(model, ww.BlockClassifier):
            found = model.label(photo)
            return found.to_json() | drawings.save(photo, lambda: found.draw(photo))
        mask = model.mask(photo)
        drawn = drawings.save(photo, lambda: model.draw(photo, mask))
        return {"share": round(float(mask.mean()), 4)} | drawn | mask_files.save_mask(photo, mask)

    present(inputs.records([None] * len(inputs.pictures), describe), _rows, as_json, len(inputs))


class _MaskFiles(Drawings):
    """Masks as PNG files, which like drawings replace nothing but their own kind."""

    def save_mask(self, photo: Path, mask: "NDArray[np.bool_]") -> Record:
        from PIL import Image, PngImagePlugin

        from whatwhere.image.drawing import SIGNATURE
        from whatwhere.storage.files import whole_file

        if (file := self.file_for(photo)) is None:
            return {}
        comment = PngImagePlugin.PngInfo()
        comment.add_text("Comment", SIGNATURE)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(file) as content:
                Image.fromarray(mask).convert("L").save(content, "PNG", pnginfo=comment, compress_level=3)
        except OSError as error:
            raise ww.WhatwhereError(f"{file}: cannot save the mask: {error.strerror or error}") from error
        return {"mask": str(file)}

    def _suffix(self, photo: Path) -> str:
        return ".png"


def _rows(record: Record) -> list[Row]:
    if "shares" in record:
        shares = record["shares"].items()
        return rows_of_photo(
            record, ({"label": label, "share": f"{part:.1%}"} for label, part in shares if part)
        )
    mask = {"mask": record["mask"]} if "mask" in record else {}
    return rows_of_photo(record, [{"share": f"{record['share']:.1%}"} | mask])


def _report(output: Path, record: Record, figures: Row, as_json: bool) -> None:
    if as_json:
        print_json({"output": str(output)} | record)
    else:
        print_figures(figures)
        say(f"Wrote {output}")
