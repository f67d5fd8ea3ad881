"""The parts of the service, put together as an ASGI application."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from whatwhere.server import schemas
from whatwhere.server.answers import HANDLERS, SIZE_HEADERS, Answer
from whatwhere.server.guard import Guard
from whatwhere.server.metrics import Meter
from whatwhere.server.parameters import check_parameters
from whatwhere.server.routes import adding, edits, models, objects, photos, pictures
from whatwhere.server.routes.inputs import MAX_FILES, Served
from whatwhere.server.service import Servable, Service
from whatwhere.server.settings import Settings
from whatwhere.server.uploads import UploadLimits

_STATIC = Path(__file__).with_name("static")
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Failure, "description": "The request is refused, and `error` says why."},
    503: {"model": schemas.Failure, "description": "The queue is full. Try again after `Retry-After`."},
}

_public, _private = APIRouter(tags=["Service"]), APIRouter(tags=["Service"])


def create_app(served: "Servable | Mapping[str, Servable]", settings: Settings | None = None) -> FastAPI:
    """The API, its documentation and the page, as an ASGI application to run or to mount in another.

    By default it answers only this machine, wherever its server listens. Call `whatwhere.warm_up` before
    serving, or the first requests will load the kernels.

    Parameters
    ----------
    served : Catalog, trained model, or dict of them by name
    settings : Settings, optional
    """
    settings = settings or Settings()
    app = FastAPI(
        title="whatwhere",
        summary="Given a database of objects and an image, say which appear, and where.",
        version=version("whatwhere"),
        docs_url=None,  # FastAPI's own pages load from a CDN.
        redoc_url=None,
        dependencies=[Depends(check_parameters)],
        exception_handlers=HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service = Service(
        served if isinstance(served, Mapping) else {"default": served}, settings
    )
    # This only documents the token. The guard checks it, before any upload is read.
    bearer = [Depends(HTTPBearer(auto_error=False))] if settings.token else []
    parts = photos, pictures, objects, adding, edits, models
    for router in *(part.router for part in parts), _private:
        app.include_router(router, dependencies=bearer, responses=_FAILURES)
    app.include_router(_public, responses=_FAILURES)
    # The pages are plain routes, which check no parameters, because links often gain some on their way.
    app.add_route("/", page, include_in_schema=False)
    app.add_route("/docs", docs, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    # A request passes the middleware from the last to the first, so only an authorised one is queued.
    app.add_middleware(UploadLimits, service)
    app.add_middleware(Guard, settings)
    if settings.allow_origins:  # This comes before the guard, as a preflight request bears no token.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allow_origins,
            allow_methods=["*"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After", "Content-Disposition", *SIZE_HEADERS],
        )
    app.add_middleware(Meter, service)
    return app


@_public.get("/health", response_model=schemas.Health)
async def health(service: Served) -> Answer:
    """Answer once the service is ready, however busy it is, and state its limits."""
    limits = {name: getattr(service.settings, name) for name in ("max_bytes", "max_pixels", "queue")}
    read_only = all(map(service.is_read_only, service.catalogs.values()))
    return Answer({"status": "ready", "read_only": read_only} | limits | {"max_files": MAX_FILES})


@_private.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Served) -> Response:
    """Counts and times, for Prometheus."""
    return Response(generate_latest(service.registry), media_type=CONTENT_TYPE_LATEST)


async def page(_: Request) -> FileResponse:
    return FileResponse(_STATIC / "index.html")


async def docs(_: Request) -> FileResponse:
    return FileResponse(_STATIC / "docs.html")
