"""What ``--labels`` and ``--show`` say about a catalog's objects."""

from typing import Any

import whatwhere as ww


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
