"""The configuration of a service. The defaults are safe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address

from whatwhere.errors import ArgumentError

MIN_DEFAULT_MEMORY = 2_500_000_000
DEFAULT_MEMORY_PER_THREAD = 300_000_000  # With this much, each thread can search a 12-megapixel JPEG.


@dataclass(frozen=True)
class Settings:
    """A service's address, access rules and limits.

    Attributes
    ----------
    host, port
        Where ``whatwhere serve`` listens. A mounted application ignores them.
    token : str, optional
        The secret that clients must send. Without one, only this machine is answered.
    read_only : bool
    max_bytes, max_pixels : int
        Of a request, and of each picture in it.
    queue : int
        How many requests may be under way.
    max_memory : int, optional
        In bytes, for all pictures at once. The default depends on the number of threads.
    allow_origins : sequence of str
        The sites, such as ``"http://localhost:3000"``, whose pages may use the service.
    external_auth : bool
        Answer other machines without a token, as the application around this one authenticates them.
    """

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    read_only: bool = False
    max_bytes: int = 32_000_000
    max_pixels: int = 120_000_000
    queue: int = 64
    max_memory: int | None = None
    allow_origins: Sequence[str] = ()
    external_auth: bool = False

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise ArgumentError(
                f"other machines can reach {self.host!r}: set WHATWHERE_TOKEN, or give --token"
            )
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise ArgumentError("the token must be printable ASCII without spaces, and not empty")
        origins = [self.allow_origins] if isinstance(self.allow_origins, str) else self.allow_origins
        object.__setattr__(self, "allow_origins", tuple(map(_as_browsers_send, origins)))


def _as_browsers_send(origin: str) -> str:
    """An origin in lower case, without a default port or a final slash."""
    plain = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin.lower().removesuffix("/"))
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?", plain):
        raise ArgumentError(
            f"an origin is one site without a path, such as http://localhost:3000, not {origin!r}"
        )
    return plain


def is_loopback(host: str) -> bool:
    """Whether this name or address is surely the machine's own. No name is looked up, as DNS can lie."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
