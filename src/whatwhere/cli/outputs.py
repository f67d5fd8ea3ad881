"""The file that ``-o`` names."""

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
