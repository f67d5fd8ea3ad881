"""What ``--labels``, ``--where`` and ``--show`` say about a catalog's objects."""

from collections import defaultdict
from typing import Any

import whatwhere as ww


def parse_where(conditions: list[str] | None) -> dict[str, list[Any]] | None:
    """A repeated key takes any of its values. Each is read as text, and as a cell of a product list is."""
    if not conditions:
        return None
    from whatwhere.datasets.product_lists import typed_column

    where = defaultdict(list)
    for text in conditions:
        key, sign, value = text.partition("=")
        if not (key and sign):
            raise ww.ArgumentError(f"--where takes KEY=VALUE, got {text!r}")
        where[key] += [value, *typed_column([value])]
    return dict(where)


def parse_labels(catalog: "ww.Catalog", texts: list[str] | None) -> list[str] | None:
    """Commas part labels, unless the whole text is one."""
    if not texts:
        return None
    return [label for text in texts for label in ([text] if text in catalog else text.split(","))]


def check_filters(catalog: "ww.Catalog", filters: dict[str, Any], show: str | None) -> None:
    """Refuse a mistyped name once, before any photo is read."""
    catalog.check_filter(**filters)
    if show is not None and show not in (keys := catalog.metadata_keys()):
        raise ww.ArgumentError(
            f"--show: no object has the key {show!r}. The keys are: {', '.join(keys) or 'none'}"
        )
