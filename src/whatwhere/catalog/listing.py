"""Finding objects by the text of their labels and metadata, and by the values of their metadata."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from whatwhere.catalog import objects
from whatwhere.catalog.store.manifest import Manifest, to_label, to_metadata
from whatwhere.errors import ArgumentError
from whatwhere.lazy import cached_property

_DIGITS = re.compile(r"0*([0-9]+)")
_ACCENTS = re.compile("[\u0300-\u036f]")


class _Line(NamedTuple):
    order: str
    label: str
    text: str


class Listing:
    """All objects at one moment. What is derived from an object carries over from the `previous` listing."""

    def __init__(self, manifest: Manifest, previous: "Listing | None") -> None:
        with manifest.reading():
            self._moment = manifest.state().generation, manifest.identity
            self._rows: list[tuple[bytes, str]] = manifest.rows("SELECT * FROM objects")
        self._manifest = manifest
        self._known: dict[tuple[bytes, str], _Line] = previous._known if previous else {}
        self._by_value: dict[str, dict[str, set[str]]] = {}

    def is_current(self) -> bool:
        return (self._manifest.state().generation, self._manifest.identity) == self._moment

    def matching(self, query: str, after: str = "") -> Iterator[str]:
        """The labels that follow `after` in natural order, of the objects that hold each word of `query`."""
        if not isinstance(query, str):
            raise ArgumentError(f"query must be text, got {query!r}")
        start = bisect_right(self._lines, (_natural(after), after), key=lambda line: line[:2]) if after else 0
        lines: Iterator[_Line] = islice(self._lines, start, None)
        for word in sorted(set(_fold(query).split()), key=len, reverse=True):
            lines = iter([line for line in lines if word in line.text])
        return (line.label for line in lines)

    def where(self, conditions: Mapping[str, Any]) -> set[str]:
        """The labels whose metadata has each key with that value, or with one of a list of values."""
        if not isinstance(conditions, Mapping):
            raise ArgumentError(f"where must be a dictionary such as {{'aisle': 4}}, got {conditions!r}")
        found = [
            set[str]().union(*(self._index_of(key).get(_comparable(value), ()) for value in _each(wanted)))
            for key, wanted in conditions.items()
        ]
        return set.intersection(*found) if found else {to_label(label) for label, _ in self._rows}

    @cached_property
    def keys(self) -> list[str]:
        return sorted({key for text in {text for _, text in self._rows} for key in to_metadata(text)})

    @cached_property
    def _lines(self) -> list[_Line]:
        known = self._known
        self._known = {row: known.get(row) or _line(*row) for row in self._rows}
        return sorted(self._known.values())

    def _index_of(self, key: str) -> dict[str, set[str]]:
        if (index := self._by_value.get(key)) is None:
            index, quoted = defaultdict(set), json.dumps(key)
            for label, text in self._rows:
                if quoted in text and key in (metadata := to_metadata(text)):
                    for value in _each(metadata[key]):
                        index[_comparable(value)].add(to_label(label))
            self._by_value[key] = index
        return index


def _line(blob: bytes, metadata: str) -> _Line:
    label = to_label(blob)
    texts, pending = [label], list(to_metadata(metadata).values())
    while pending:  # Version 0.2.0 stored metadata that is too deep for recursion.
        if isinstance(value := pending.pop(), dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif value is not None:
            texts.append(str(value))
    return _Line(_natural(label), label, _fold("\n".join(texts)))


def _fold(text: str) -> str:
    """Without case and accents."""
    return (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    )


def _natural(label: str) -> str:
    """A sort key that puts "tea 2" before "Tea 10", as each number is led by its length."""
    return _DIGITS.sub(lambda number: f"0{len(number[1]):04}{number[1]}", _fold(label))


def _each(value: Any) -> Any:
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def _comparable(value: Any) -> str:
    """4, 4.0 and "4" are one value, as a command line and a spreadsheet do not tell them apart."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return objects.normalise(text).replace("\xa0", " ")
