"""How answers and errors become responses."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from whatwhere.errors import ArgumentError, WhatwhereError


class Answer(JSONResponse):
    """JSON as the command prints it. It is ASCII, so every label survives."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


class Refusal(HTTPException):
    """A request that is not served, why, and the name of the `image` if that is the cause."""

    def __init__(
        self, status: int, cause: str, *, image: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, cause, headers)
        self.image = image


def failure(error: Exception) -> Answer:
    """Every error has the form ``{"error": message}``."""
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
    logging.getLogger("whatwhere").error("%s", error)  # Damage or a full disk is the operator's to mend.
    return Answer({"error": str(error)}, 500)


async def _handle(_: Request, error: Exception) -> Answer:
    return failure(error)


HANDLERS: dict[Any, Any] = dict.fromkeys([HTTPException, RequestValidationError, WhatwhereError], _handle)
