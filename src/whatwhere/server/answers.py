"""How answers and errors become responses."""

import io
import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from whatwhere.datasets.spreadsheets import csv_text
from whatwhere.errors import ArgumentError, WhatwhereError


class Answer(JSONResponse):
    """JSON as the command prints it. It is escaped to ASCII, as a label need not be valid UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


class Csv(Response):
    """Rows as a table that is safe to open in a spreadsheet, which needs the byte order mark."""

    media_type = "text/csv"

    def render(self, content: list[dict[str, Any]]) -> bytes:
        return csv_text(content).encode("utf-8-sig", "backslashreplace")


SIZE_HEADERS = "X-Original-Width", "X-Original-Height"


def original_size(size: tuple[int, int]) -> dict[str, str]:
    """The headers of a reduced picture, which give the size that boxes refer to."""
    return dict(zip(SIZE_HEADERS, map(str, size), strict=True))


class Jpeg(Response):
    """A JPEG's bytes, or a picture to encode as one."""

    media_type = "image/jpeg"

    def render(self, content: bytes | Image.Image) -> bytes:
        if isinstance(content, bytes):
            return content
        content.save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()


def answering(media_type: str) -> dict[str, Any]:
    """The options of a route that answers no JSON. A `response_class` would give its errors that type too."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def attachment(name: str) -> dict[str, str]:
    """The header that has a browser save a response. No client's text may be in the name."""
    return {"Content-Disposition": f'attachment; filename="{name}"'}


class Refusal(HTTPException):
    """An HTTP error with its cause. `image` names the upload, if that is at fault."""

    def __init__(
        self, status: int, cause: str, *, image: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, cause, headers)
        self.image = image


def failure(error: Exception) -> Answer:
    """The response to an error, which always has the form ``{"error": message}``."""
    match error:
        case Refusal(image=str(image)):
            return Answer({"image": image, "error": error.detail}, error.status_code)
        case HTTPException():
            return Answer({"error": error.detail}, error.status_code, error.headers)
        case RequestValidationError():
            causes = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            return Answer({"error": "; ".join(causes)}, 422)
        case ArgumentError():
            return Answer({"error": str(error)}, 422)
        case ClientDisconnect():
            return Answer({"error": "the client disconnected"}, 400)
    # Only the operator can repair a damaged catalog or a full disk, so these errors are logged.
    logging.getLogger("whatwhere").error("%s", error)
    return Answer({"error": str(error)}, 500)


async def _handle(_: Request, error: Exception) -> Answer:
    return failure(error)


HANDLERS: dict[Any, Any] = dict.fromkeys(
    [HTTPException, RequestValidationError, ClientDisconnect, WhatwhereError], _handle
)
