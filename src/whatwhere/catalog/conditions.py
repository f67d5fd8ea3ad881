"""Conditions on metadata, as a command line or a URL writes them."""

from collections import defaultdict
from typing import Any

from whatwhere.errors import ArgumentError


def parse_where(conditions: list[str] | None) -> dict[str, list[Any]] | None:
    """A repeated key takes any of its values. Each is read as text, and as a cell of a product list is."""
    if not conditions:
        return None
    from whatwhere.datasets.product_lists import typed_column

    where = defaultdict[str, list](list)
    for text in conditions:
        key, sign, value = text.partition("=")
        if not (key and sign):
            raise ArgumentError(f"where takes KEY=VALUE, got {text!r}")
        where[key] += [value, *typed_column([value])]
    return dict(where)
