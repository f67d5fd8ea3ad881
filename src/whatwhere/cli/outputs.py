"""The files and folders that a command is told to write."""

import os
from collections.abc import Iterable
from pathlib import Path

from whatwhere.errors import ArgumentError


def prepare_output(output: Path, inputs: Iterable[Path]) -> None:
    """Before any work is done, make sure that `output` can be written and would replace no input."""
    if output.is_dir():
        raise ArgumentError(f"{output}: -o needs a file name, and this is a folder")
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise ArgumentError(f"{output}: this is one of the inputs: choose another name")
    if blocking := [folder for folder in output.parents if folder.is_file()]:
        raise ArgumentError(f"{output}: {blocking[0]} is a file, not a folder")
    output.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output.parent, os.W_OK):
        raise ArgumentError(f"{output.parent}: this folder cannot be written to")


def prepare_model_file(output: Path, folder: Path) -> None:
    """It may replace an earlier model within the training folder, but nothing else there."""
    from whatwhere.storage.models import is_model_file

    prepare_output(output, [] if is_model_file(output) else folder.rglob("*"))


def check_folder(folder: Path | None, option: str) -> None:
    """Before any work is done, refuse a file where `option` asks for a folder."""
    if folder is not None and folder.exists() and not folder.is_dir():
        raise ArgumentError(f"{folder}: {option} needs a folder, and this is a file")
