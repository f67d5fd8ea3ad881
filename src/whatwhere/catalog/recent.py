"""The references that were used last, as describing one again takes several milliseconds."""

from collections import OrderedDict
from contextlib import suppress

from whatwhere.catalog.references import Reference

_CAPACITY = 300


class RecentReferences:
    """A cache by the digest of what was added, which drops the least recently used.

    Each step is atomic, so it needs no lock, which a fork could copy while it is held.
    """

    def __init__(self) -> None:
        self._references: OrderedDict[bytes, Reference] = OrderedDict()

    def get(self, digest: bytes) -> Reference | None:
        with suppress(KeyError):
            self._references.move_to_end(digest)
        return self._references.get(digest)

    def keep(self, digest: bytes, reference: Reference) -> None:
        self._references[digest] = reference
        with suppress(KeyError):
            while len(self._references) > _CAPACITY:
                self._references.popitem(last=False)

    def clear(self) -> None:
        self._references.clear()
