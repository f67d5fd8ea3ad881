"""The life of a serving process: warm up, listen, and finish what was begun."""

import signal
import socket
from collections.abc import Callable

import uvicorn

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.warm_up import warm_up
from whatwhere.errors import WhatwhereError
from whatwhere.server.app import create_app
from whatwhere.server.settings import Settings

_GRACE_SECONDS = 30  # A client that stalls must not keep the process alive.


def serve(catalog: Catalog, settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve from the main thread until SIGTERM or Ctrl+C. `announce` gets the URL once all is ready."""
    config = uvicorn.Config(
        create_app(catalog, settings),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    snapshot = catalog.snapshot()  # maps the index, and renews an outdated one
    warm_up(plain=bool(snapshot.plain_views))
    server = uvicorn.Server(config)
    signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn would otherwise die of it after finishing.
    with _listen(settings.host, settings.port) as listener:
        host = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
        announce(f"http://{host}:{listener.getsockname()[1]}")
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise WhatwhereError(f"cannot listen: {error.strerror}") from error
    listener.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, True
    )  # or a body waits 40 ms behind its headers
    return listener
