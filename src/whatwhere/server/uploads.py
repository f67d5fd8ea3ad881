"""The checks on a request's body while it arrives: a place in the queue, its size, its rate, and its end."""

import asyncio
from contextlib import ExitStack

from python_multipart.multipart import parse_options_header
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whatwhere.server.answers import Refusal, failure
from whatwhere.server.service import Service

MAX_STALL_SECONDS = 20
MIN_BYTES_PER_SECOND = 1000


class UploadLimits:
    """ASGI middleware that bounds how many bodies arrive at once, how large they are, and how slow."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._workers, self._max_bytes = app, service.workers, service.settings.max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        length = int(headers.get("content-length", 0))
        with ExitStack() as stack:
            try:
                _check_size(length, self._max_bytes)
                if length or "transfer-encoding" in headers:
                    stack.enter_context(self._workers.queue_slot())
            except Refusal as refusal:
                return await failure(refusal)(scope, receive, send)
            receive = _LimitedBody(receive, self._max_bytes).receive
            media_type, options = parse_options_header(headers.get("content-type"))
            if media_type == b"multipart/form-data" and b"boundary" in options:
                receive = _requiring_last_boundary(receive, options[b"boundary"])
            return await self._app(scope, receive, send)


class _LimitedBody:
    """Counts a body's bytes, and times it by a token bucket.

    Waiting drains the bucket, and bytes refill it. A steady upload may therefore take any time, while a
    stalled or trickling one ends soon, however much it has sent before.
    """

    def __init__(self, receive: Receive, max_bytes: int) -> None:
        self._receive, self._max_bytes = receive, max_bytes
        self._size, self._is_complete = 0, False
        self._seconds_left: float = MAX_STALL_SECONDS

    async def receive(self) -> Message:
        if self._is_complete:  # A response may listen for a disconnection for as long as it likes.
            return await self._receive()
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._seconds_left
        try:
            async with asyncio.timeout_at(deadline):
                message = await self._receive()
        except TimeoutError:
            cause = (
                f"the upload stalled for {MAX_STALL_SECONDS} seconds, "
                f"or is slower than {MIN_BYTES_PER_SECOND:,} bytes a second"
            )
            raise Refusal(408, cause, headers={"Connection": "close"}) from None
        size = len(message.get("body", b""))
        self._seconds_left = min(deadline - clock() + size / MIN_BYTES_PER_SECOND, MAX_STALL_SECONDS)
        self._size += size
        self._is_complete = not message.get("more_body", False)
        _check_size(self._size, self._max_bytes)  # A chunked body states no length beforehand.
        return message


def _requiring_last_boundary(receive: Receive, boundary: bytes) -> Receive:
    """Refuse a multipart body that is cut short, as the parser would silently drop its last field."""
    delimiter, tail, is_closed = b"--" + boundary + b"--", b"", False

    async def checked() -> Message:
        nonlocal tail, is_closed
        message = await receive()
        if message["type"] == "http.request" and not is_closed:
            window = tail + message.get("body", b"")
            tail, is_closed = window[-len(delimiter) :], delimiter in window
            if not (is_closed or message.get("more_body")):
                raise Refusal(400, "the multipart body ends before its closing boundary")
        return message

    return checked


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise Refusal(413, f"the upload is over the limit of {max_bytes:,} bytes")
