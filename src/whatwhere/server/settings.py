"""The configuration of a service. The defaults are safe."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address

from whatwhere.errors import ArgumentError

MIN_DEFAULT_MEMORY = 2_500_000_000
DEFAULT_MEMORY_PER_THREAD = 300_000_000  # With this much, each thread can search a 12-megapixel JPEG.


@dataclass(frozen=True)
class Settings:
    """The address, the access rules and the limits. ``docs/running/serving.md`` explains each."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    read_only: bool = False
    max_bytes: int = 32_000_000
    max_pixels: int = 120_000_000
    queue: int = 64
    max_memory: int | None = None  # In bytes. The default depends on the number of threads.

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise ArgumentError(
                f"other machines can reach {self.host!r}: set WHATWHERE_TOKEN, or give --token"
            )
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise ArgumentError("the token must be printable ASCII without spaces, and not empty")


def is_loopback(host: str) -> bool:
    """Whether this name or address is surely the machine's own. No name is looked up, as DNS can lie."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
