"""Access control before a request's body is read, and the security headers of every response."""

import re
from ipaddress import ip_address
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whatwhere.server.answers import Refusal, failure
from whatwhere.server.settings import Settings, is_loopback

# These paths reveal nothing about the catalog, so they need no token.
_PUBLIC = re.compile(r"/|/docs|/openapi\.json|/health|/(static|swagger)/.*")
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
    """ASGI middleware that refuses cross-site requests, foreign host names and wrong tokens."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY_HEADERS]
            await send(message)

        try:
            self._admit(scope)
        except Refusal as refusal:
            return await failure(refusal)(scope, receive, send_safely)
        return await self._app(scope, receive, send_safely)

    def _admit(self, scope: Scope) -> None:
        token, headers = self._settings.token, Headers(scope=scope)
        if token is None and not self._settings.external_auth:
            # A site can point its own name at this machine (DNS rebinding), but it cannot know a token.
            if not is_loopback(_host_name(headers)):
                raise Refusal(403, "without a token, the Host must be localhost or a loopback address")
            # A mounted application cannot know where its server listens, and any client can name localhost.
            if _is_from_another_machine(scope):
                raise Refusal(403, "without a token, only this machine is answered")
        if not _PUBLIC.fullmatch(scope["path"].removeprefix(scope.get("root_path", ""))):
            if _is_from_another_site(headers) and headers.get("origin") not in self._settings.allow_origins:
                raise Refusal(403, "a page from another site may not use this service")
            if token is not None and not _bears(headers, token):
                challenge = {"WWW-Authenticate": "Bearer"}
                raise Refusal(401, "send the right token as 'Authorization: Bearer TOKEN'", headers=challenge)


def _host_name(headers: Headers) -> str:
    host = _HOST.fullmatch(headers.get("host", ""))
    return host[1].lower() if host else ""


def _is_from_another_machine(scope: Scope) -> bool:
    try:
        address = ip_address((scope.get("client") or ("",))[0])
    except ValueError:  # A Unix socket, or a client within the process, has no address.
        return False
    return not (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers send `Origin` and `Sec-Fetch-Site`, which a page cannot forge. Other clients omit them."""
    host = headers.get("host")
    is_own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    return not (is_own_origin and headers.get("sec-fetch-site") in (None, "none", "same-origin"))


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode())
