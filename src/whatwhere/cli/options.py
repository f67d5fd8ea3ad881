"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from typer import Argument, Option

from whatwhere.errors import ArgumentError


def path_argument(name: str, meaning: str) -> Any:
    """A path that is passed on unchecked, so that one bad file does not stop the others."""
    return Argument(metavar=name, help=meaning, readable=False, show_default=False)


def mask_option(meaning: str) -> Any:
    """One picture for all inputs. It is checked first, as its absence would fail them all."""
    return Option(metavar="PICTURE", help=meaning, exists=True, dir_okay=False)


def parse_camera(text: str | None) -> Any:
    """What a `Camera` option says, for the library's `camera`."""
    try:
        return text if text in (None, "exif") else [float(number) for number in str(text).split(",")]
    except ValueError:
        raise ArgumentError(f"--camera takes F or FX,FY,CX,CY in pixels, or exif, got {text!r}") from None


CatalogPath: TypeAlias = Annotated[Path, path_argument("CATALOG", "The catalog's folder.")]
Collection: TypeAlias = Annotated[Path, path_argument("CATALOG", "A catalog, or a folder of pictures.")]
Photos: TypeAlias = Annotated[list[Path], path_argument("PHOTO", "Files or folders.")]

AsJson: TypeAlias = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Camera: TypeAlias = Annotated[
    str | None,
    Option(metavar="F|FX,FY,CX,CY", help="The intrinsics in pixels, rather than from the photo's EXIF."),
]
Draw: TypeAlias = Annotated[Path | None, Option(metavar="DIR", help="Save the answers as pictures here.")]
LabelBy: TypeAlias = Annotated[
    Literal["name", "folder"], Option(help="Label each picture by its name, or as a view of its folder.")
]
ModelOutput: TypeAlias = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
Scheduler: TypeAlias = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Seed: TypeAlias = Annotated[int, Option(metavar="N", min=0, help="Another seed gives another model.")]
Threads: TypeAlias = Annotated[
    int | None, Option(metavar="N", min=1, help="Use at most N threads, rather than every core.")
]
