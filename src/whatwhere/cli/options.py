"""The arguments and options that several commands share, so that each means the same everywhere."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from typer import Argument, Option

from whatwhere.errors import ArgumentError

CAMERA_FORMS = "exif|F|FX,FY,CX,CY"


def path_argument(name: str, meaning: str) -> Any:
    """A path that is passed on unchecked, so that one bad file does not stop the others."""
    return Argument(metavar=name, help=meaning, readable=False, show_default=False)


def output_option(meaning: str) -> Any:
    """The one file that a command makes."""
    return Option("-o", "--output", metavar="FILE", help=meaning, readable=False, show_default=False)


def features_option(meaning: str, *own_names: str) -> Any:
    """Wherever features are chosen, ``--features`` does it, beside any name that reads better there."""
    return Option(*own_names, "--features", metavar="A,B", help=meaning, show_default=False)


def parse_camera(text: str | None) -> Any:
    """What a `Camera` option says, for the library's `camera`."""
    try:
        return text if text in (None, "exif") else [float(number) for number in str(text).split(",")]
    except ValueError:
        raise ArgumentError(f"--camera takes F or FX,FY,CX,CY in pixels, or exif, got {text!r}") from None


def parse_numbers(text: str, usage: str) -> list[float]:
    """Numbers with commas between them. `usage` begins the error."""
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise ArgumentError(f"{usage}, got {text!r}") from None


def parse_angles(text: str) -> list[float]:
    """What ``--angles`` says, in radians."""
    return list(map(math.radians, parse_numbers(text, "--angles takes degrees such as -30,0,30")))


def parse_region(text: str | None) -> tuple[float, float, float, float] | None:
    """What ``--region`` says."""
    if text is None:
        return None
    with suppress(ValueError):
        x0, y0, x1, y1 = map(float, text.split(","))
        if x0 < x1 and y0 < y1:
            return x0, y0, x1, y1
    raise ArgumentError(f"--region must be X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1, got {text!r}")


CatalogPath: TypeAlias = Annotated[Path, path_argument("CATALOG", "The catalog's folder.")]
Collection: TypeAlias = Annotated[Path, path_argument("CATALOG", "A catalog, or a folder of pictures.")]
Images: TypeAlias = Annotated[list[Path], path_argument("IMAGE", "Files or folders.")]
Photos: TypeAlias = Annotated[list[Path], path_argument("PHOTO", "Files or folders.")]

JSON_HELP = "Print JSON, one object a line."
CSV_HELP = "Print CSV that is safe to open in a spreadsheet."
AsCsv: TypeAlias = Annotated[bool, Option("--csv", help=CSV_HELP)]
Angles: TypeAlias = Annotated[
    str | None, Option(metavar="A,B,...", help="Look at these clockwise angles, in degrees.")
]
AsJson: TypeAlias = Annotated[bool, Option("--json", help=JSON_HELP)]
Camera: TypeAlias = Annotated[
    str | None, Option(metavar=CAMERA_FORMS, help="The focal length or all the intrinsics, in pixels.")
]
Coco: TypeAlias = Annotated[Path | None, Option(metavar="FILE", help="Save the detections in COCO's format.")]
Draw: TypeAlias = Annotated[Path | None, Option(metavar="DIR", help="Save the results as pictures here.")]
Explain: TypeAlias = Annotated[
    bool, Option("--explain", help="Say what was tried, and why each passed or failed.")
]
Labels: TypeAlias = Annotated[
    list[str] | None, Option(metavar="A,B", help="Answer with these objects only. Repeatable.")
]
LabelBy: TypeAlias = Annotated[
    Literal["name", "folder"], Option(help="Label each picture by its name, or as a view of its folder.")
]
LabelColumn: TypeAlias = Annotated[
    str | None, Option(metavar="NAME", help="The product list's column of labels, if that is unclear.")
]
Mask: TypeAlias = Annotated[
    Path | None,  # It is checked first, as its absence would fail every input.
    Option(
        metavar="PICTURE",
        help="Of the pictures' size, and black where to ignore them.",
        exists=True,
        dir_okay=False,
    ),
]
Metadata: TypeAlias = Annotated[
    str | None, Option(metavar="JSON", help="Set the keys of this JSON object in each object's metadata.")
]
MinScore: TypeAlias = Annotated[
    float, Option(metavar="X", min=0, max=1, help="The least score. A lower one lists doubtful answers too.")
]
ModelOutput: TypeAlias = Annotated[Path, output_option("Save the model here.")]
Neural: TypeAlias = Annotated[
    bool | None,
    Option(
        "--neural/--no-neural",
        help="Use the pretrained networks, or not. By default they are on, and a catalog is as built.",
        show_default=False,
    ),
]
Region: TypeAlias = Annotated[
    str | None, Option(metavar="X0,Y0,X1,Y1", help="Use only this part of each picture, in pixels.")
]
Port: TypeAlias = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")]
Scheduler: TypeAlias = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Seed: TypeAlias = Annotated[int, Option(metavar="N", min=0, help="Another seed may give another result.")]
Show: TypeAlias = Annotated[
    str | None, Option(metavar="KEY", help="Show this metadata, such as a name, in the table and drawings.")
]
Threads: TypeAlias = Annotated[
    int | None, Option(metavar="N", min=1, help="Use at most N threads, rather than every core.")
]
Token: TypeAlias = Annotated[
    str | None, Option(metavar="TEXT", envvar="WHATWHERE_TOKEN", help="The secret that clients must send.")
]
Top: TypeAlias = Annotated[int, Option(metavar="K", min=1, help="List the K best answers.")]
Where: TypeAlias = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Answer only with objects of this metadata. Repeatable."),
]
