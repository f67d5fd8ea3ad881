"""The serving process: it warms up, listens, closes idle connections, and shuts down gracefully."""

import asyncio
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whatwhere.catalog.warm_up import warm_up
from whatwhere.errors import ImageError, WhatwhereError
from whatwhere.server import uploads
from whatwhere.server.answers import Refusal, failure
from whatwhere.server.app import create_app
from whatwhere.server.memory import return_freed_pixels
from whatwhere.server.routes.models import classification
from whatwhere.server.service import Servable, Service
from whatwhere.server.settings import Settings

MAX_SHUTDOWN_SECONDS = 30  # A slow client must not keep the process alive.


def serve(served: Mapping[str, Servable], settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve from the main thread until SIGTERM or Ctrl+C. `announce` gets the URL once all is ready."""
    app = create_app(served, settings)
    return_freed_pixels()
    _warm_up(app.state.service)
    run(app, settings, announce)


def run(app: ASGIApp, settings: Settings, announce: Callable[[str], None]) -> None:
    """As `serve`, for an application that is ready."""
    config = uvicorn.Config(
        _with_quiet_cancellation(app),
        http=_IdleTimeoutProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=MAX_SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    # After its shutdown uvicorn raises the signal again, and the default handler would kill the process.
    signal.signal(signal.SIGTERM, server.handle_exit)
    with _listen(settings.host, settings.port) as listener:
        host = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
        announce(f"http://{host}:{listener.getsockname()[1]}")
        server.run([listener])


def _warm_up(service: Service) -> None:
    plain = neural = False
    for catalog in service.catalogs.values():
        snapshot = catalog.snapshot()  # This maps the index, and rebuilds an outdated one.
        if snapshot.is_neural:
            snapshot.vectors  # noqa: B018 (This reads them before the first request needs them.)
        neural |= snapshot.is_neural if service.is_read_only(catalog) else catalog.ensure_weights()
        plain |= bool(snapshot.textureless_views)
    if service.catalogs:
        warm_up(plain=plain, neural=neural)
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), dtype=np.uint8)
    for classifier in service.classifiers.values():
        with suppress(ImageError):  # A model of silhouettes finds none here.
            classification(classifier, noise)
    for detector in service.detectors.values():
        detector.detect(noise)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise WhatwhereError(f"cannot listen: {error.strerror}") from error
    # With Nagle's algorithm, a response's body would wait 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _with_quiet_cancellation(app: ASGIApp) -> ASGIApp:
    """Answer 503 to the requests that a shutdown cancels, for each of which uvicorn would log a traceback."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        has_started = False

        async def send_noting_start(message: Message) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        try:
            await app(scope, receive, send_noting_start)
        except asyncio.CancelledError:
            if not has_started:
                await failure(Refusal(503, "the service is shutting down"))(scope, receive, send)

    return wrapped


class _IdleTimeoutProtocol(HttpToolsProtocol):
    """Closes a connection that falls silent where the application cannot see it.

    uvicorn's own timeout covers only the time between requests. A client could otherwise stall for ever
    before or within its headers, or within a body that was refused already.
    """

    _idle_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idle_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        self._idle_timer.cancel()
        self._start_idle_timer()
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def _start_idle_timer(self) -> None:
        # `shutdown` lets a request that is under way finish before it closes the connection.
        self._idle_timer = self.loop.call_later(uploads.MAX_STALL_SECONDS, self.shutdown)
