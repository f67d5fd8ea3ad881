"""What every request must pass before its body is read, and the headers that every response carries."""

import re
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whatwhere.server.answers import Refusal, failure
from whatwhere.server.settings import Settings, is_loopback

_PUBLIC = re.compile(
    r"/|/docs|/openapi\.json|/health|/(static|swagger)/.*"
)  # These hold nothing of a catalog.
_HOST = re.compile(r"\[?(.*?)\]?(:\d+)?")
_SAFETY_HEADERS = Headers(
    {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
        "img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }
).raw


class Guard:
    """ASGI middleware that keeps out other sites, strangers and oversized bodies."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)  # A chunked body states no length.
            return message

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY_HEADERS]
            await send(message)

        try:
            self._admit(scope["path"].removeprefix(scope.get("root_path", "")), Headers(scope=scope))
        except Refusal as refusal:
            return await failure(refusal)(scope, receive, send_safely)
        return await self._app(scope, receive_within_limit, send_safely)

    def _admit(self, path: str, headers: Headers) -> None:
        token = self._settings.token
        # A site can point its own name at this machine (DNS rebinding), but it cannot know a token.
        if token is None and not is_loopback(_host_name(headers)):
            raise Refusal(403, "without a token, the Host must be localhost or a loopback address")
        if not _PUBLIC.fullmatch(path):
            if _is_from_another_site(headers):
                raise Refusal(403, "a page from another site may not use this service")
            if token is not None and not _bears(headers, token):
                challenge = {"WWW-Authenticate": "Bearer"}
                raise Refusal(401, "send the right token as 'Authorization: Bearer TOKEN'", headers=challenge)
        self._check_size(int(headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_bytes:
            raise Refusal(413, f"the upload is over the limit of {self._settings.max_bytes:,} bytes")


def _host_name(headers: Headers) -> str:
    host = _HOST.fullmatch(headers.get("host", ""))
    return host[1].lower() if host else ""


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers say so in headers that a page cannot set. Other clients send neither."""
    host = headers.get("host")
    is_own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    return not (is_own_origin and headers.get("sec-fetch-site") in (None, "none", "same-origin"))


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode())
