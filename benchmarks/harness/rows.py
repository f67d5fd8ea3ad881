"""What a benchmark is: a module whose ``rows(setup)`` takes a `Setup` and yields rows and notes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Skip(Exception):
    """Something that a benchmark needs is absent. The message says what."""


@dataclass(frozen=True)
class Setup:
    data: Path
    work: Path  # for what is slow to make, and reused by later runs
    quick: bool = False

    def folder(self, name: str) -> Path:
        if not (self.data / name).is_dir():
            raise Skip(f"{self.data / name} is missing")
        return self.data / name

    def pictures(self, name: str) -> list[Path]:
        return sorted(self.folder(name).rglob("*.jpg"))

    def sample(self, items: Sequence[Item], count: int = 4) -> Sequence[Item]:
        """All the items, or in a quick run `count` of them, evenly spread."""
        return items[:: max(1, len(items) // count)][:count] if self.quick else items


class Share(NamedTuple):
    part: int
    whole: int

    def __str__(self) -> str:
        return f"{self.part:,} of {self.whole:,} ({self.part / max(self.whole, 1):.1%})"


class Row(NamedTuple):
    """A figure, and the `peer`'s, which `against` names. Where they are costs, their ratio is shown too."""

    name: str
    ours: float | Share
    peer: float | Share | None = None
    against: str = ""
    unit: str = ""
    target: str = ""


class Cells(NamedTuple):
    """A row of a table with other columns than a `Row`'s: the text under each heading."""

    texts: dict[str, str]


class Note(NamedTuple):
    """A line below the table: a wrong answer to look at, or a caveat."""

    text: str


def is_chosen(*names: str) -> bool:
    """Whether ``ONLY=A,B`` in the environment has one of these names, or is not set."""
    only = os.environ.get("ONLY")
    return not only or not set(only.split(",")).isdisjoint(names)


def skippable(name: str, rows: Iterable[Item]) -> Iterator[Item | Note]:
    """The rows, up to where some data or a peer turns out to be missing, and then a note of that."""
    try:
        yield from rows
    except Skip as reason:
        yield Note(f"Skipped {name}: {reason}.")
    except ModuleNotFoundError as error:
        if error.name.startswith("whatwhere"):
            raise
        yield Note(f"Skipped {name}: {error.name} is missing. Install whatwhere[benchmarks].")
