"""Text for people: messages and tables in which every name is plain text."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import TextIO, TypeAlias

import typer

Row: TypeAlias = Mapping[str, object]

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # with those that reorder a line


def say(message: str) -> None:
    """Write one line to standard error."""
    print(_printable(message, sys.stderr), file=sys.stderr, flush=True)


def print_table(rows: Sequence[Row], *, headed: bool = True) -> None:
    """Write rows in columns, one for each key that any of them has. Nothing is wrapped or cut."""
    if not rows:
        return
    from rich.cells import cell_len  # Rich's own tables are too slow for a catalog's listing.

    keys = list(dict.fromkeys(key for row in (max(rows, key=len), *rows) for key in row))
    lines = [keys] * headed
    lines += [[_printable(str(row.get(key, "")), sys.stdout) for key in keys] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        text = "  ".join(padded).rstrip()
        print(typer.style(text, bold=True) if cells is keys and sys.stdout.isatty() else text)
    sys.stdout.flush()


def print_figures(figures: Row) -> None:
    """Write each name beside its value."""
    print_table([{"name": name, "value": value} for name, value in figures.items()], headed=False)


def _printable(text: str, stream: TextIO) -> str:
    """Escape control characters, and those that the stream cannot encode."""
    text = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    encoding = getattr(stream, "rich_proxied_file", stream).encoding  # A progress bar wraps the stream.
    return text.encode(encoding, "backslashreplace").decode(encoding)
