"""A cache of what is derived from stored pictures."""

from collections import OrderedDict
from contextlib import suppress
from typing import Generic, TypeVar

Derived = TypeVar("Derived")

_MAX_CACHED = 300


class DigestCache(Generic[Derived]):
    """An LRU cache by a view's digest.

    Each step is atomic, so it needs no lock, which a fork could copy while it is held.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, Derived] = OrderedDict()

    def get(self, digest: bytes) -> Derived | None:
        with suppress(KeyError):
            self._entries.move_to_end(digest)
        return self._entries.get(digest)

    def put(self, digest: bytes, derived: Derived) -> None:
        self._entries[digest] = derived
        with suppress(KeyError):
            while len(self._entries) > _MAX_CACHED:
                self._entries.popitem(last=False)

    def clear(self) -> None:
        self._entries.clear()
