"""The routes of the labelling page, behind the service's guard and limits.

A request names a photo only as a key of the folder's listing, so no other file can be reached.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, Form, Query, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import FiniteFloat, StringConstraints, TypeAdapter, ValidationError

from whatwhere.categories.classifier import Classifier
from whatwhere.detectors.detector import Detector
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.results import Progress
from whatwhere.server.answers import HANDLERS, Answer, Jpeg, Refusal, failure
from whatwhere.server.guard import Guard
from whatwhere.server.labelling.boxes import BoxLabels, LabelledBox
from whatwhere.server.labelling.classes import ClassLabels
from whatwhere.server.labelling.jobs import Job
from whatwhere.server.labelling.proposals import Proposer
from whatwhere.server.parameters import check_parameters
from whatwhere.server.routes.pictures import MAX_SIDE, preview_of
from whatwhere.server.service import Service
from whatwhere.server.settings import Settings
from whatwhere.server.uploads import UploadLimits

Parsed = TypeVar("Parsed")
#: Saves a trained model, and returns its report.
Conclude = Callable[[Any], str]

_STATIC = Path(__file__).with_name("static")
_MAX_LABEL = 200  # characters
_Label = Annotated[str, StringConstraints(max_length=_MAX_LABEL)]
_BOXES = TypeAdapter(list[tuple[_Label, tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]]])
_NAMES = TypeAdapter(list[str])


def create_box_app(
    labels: BoxLabels, conclude: Conclude, settings: Settings, neural: bool | None = None
) -> FastAPI:
    """The page for drawing and accepting boxes."""
    proposer = Proposer(labels, neural)
    learning = Job(proposer.train)

    def train(progress: Progress) -> str:
        learning.cancel()
        if not (box_set := labels.box_set()).classes:
            raise ArgumentError("no photo with a box is done yet")
        return conclude(Detector.train(box_set, neural=neural, progress=progress))

    app = _create_app(labels.photos, training := Job(train), settings)
    app.state.jobs.append(learning)

    @app.get("/state")
    def state() -> Answer:
        if not training.is_running and proposer.is_training_due():
            learning.start()
        classes = sorted({label for each in labels.present().values() for label, _ in each.boxes})
        return Answer(
            {"kind": "boxes", "file": str(labels.file.path), "classes": classes}
            | {"done": list(labels.done()), "queue": proposer.queue()}
            | {"has_detector": proposer.detector is not None, "learning": learning.status}
        )

    @app.get("/boxes")
    def boxes(photo: str) -> Answer:
        known = labels.labelled.get(_listed(photo, labels.photos))
        boxes = [each._asdict() for each in known.boxes] if known else []
        return Answer({"boxes": boxes, "done": bool(known and known.is_done)})

    @app.put("/boxes")
    def set_boxes(photo: str, boxes: Annotated[str, Form()], done: Annotated[bool, Form()]) -> Answer:
        parsed = [LabelledBox(*each) for each in _parsed(_BOXES, "boxes", boxes)]
        labels.set(_listed(photo, labels.photos), parsed, done)
        return state()

    @app.get("/proposals")
    def proposals(photo: str) -> Answer:
        found = proposer.propose(_listed(photo, labels.photos))
        return Answer({"proposals": [each._asdict() for each in found]})

    return app


def create_class_app(
    labels: ClassLabels,
    groups: Sequence[Sequence[str]],
    conclude: Conclude,
    settings: Settings,
    neural: bool | None = None,
) -> FastAPI:
    """The page for naming and correcting `groups` of the photos' names."""

    def train(progress: Progress) -> str:
        named = labels.present()
        paths = [labels.photos[name] for name in named]
        return conclude(Classifier.train(paths, list(named.values()), neural=neural, progress=progress))

    app = _create_app(labels.photos, Job(train), settings)

    @app.get("/state")
    def state() -> Answer:
        named = list(labels.present().items())
        return Answer({"kind": "classes", "file": str(labels.file.path), "groups": groups, "named": named})

    @app.put("/classes")
    def set_class(
        photos: Annotated[str, Form()], label: Annotated[str, Form(max_length=_MAX_LABEL)] = ""
    ) -> Answer:
        labels.set([_listed(name, labels.photos) for name in _parsed(_NAMES, "photos", photos)], label)
        return state()

    return app


def _create_app(photos: Mapping[str, Path], training: Job, settings: Settings) -> FastAPI:
    """What both pages need. ``app.state.jobs`` lists what to cancel at the end."""
    handlers = HANDLERS | {ImageError: _unreadable}
    app = FastAPI(openapi_url=None, dependencies=[Depends(check_parameters)], exception_handlers=handlers)
    app.state.jobs, service = [training], Service({}, settings)

    @app.get("/photo")
    async def picture(photo: str, size: Annotated[int, Query(ge=1, le=MAX_SIDE)]) -> Jpeg:
        path = photos[_listed(photo, photos)]
        return await service.workers.run(lambda: preview_of(path, size))

    @app.post("/training")
    def start_training() -> Answer:
        training.start()
        return Answer(training.status)

    @app.get("/training")
    def training_status() -> Answer:
        return Answer(training.status)

    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"))
    app.mount("/static/labelling", StaticFiles(directory=_STATIC))
    app.mount("/static", StaticFiles(packages=[("whatwhere.server", "static")]))
    app.add_middleware(UploadLimits, service)
    app.add_middleware(Guard, settings)
    return app


async def _unreadable(_: Request, error: Exception) -> Answer:
    return failure(Refusal(422, str(error)))


def _listed(name: str, photos: Mapping[str, Path]) -> str:
    if name not in photos:
        raise Refusal(404, f"the folder has no photo {name[:200]!r}")
    return name


def _parsed(adapter: TypeAdapter[Parsed], field: str, text: str) -> Parsed:
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        raise Refusal(422, f"{field}: {error.errors()[0]['msg']}") from error
