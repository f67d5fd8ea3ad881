"""The routes of trained models."""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Query

import whatwhere as ww
from whatwhere.image import ImageLike
from whatwhere.server import schemas
from whatwhere.server.answers import Answer, Refusal
from whatwhere.server.routes.inputs import Photo, Served, choose
from whatwhere.server.service import AnyClassifier

Name: TypeAlias = Annotated[str | None, Query(description="Which model, if several have this task.")]

router = APIRouter(tags=["Models"])


@router.get("/models", response_model=schemas.Models)
async def list_models(service: Served) -> Answer:
    """List the trained models that are served."""
    tasks: dict[str, dict[str, Any]] = {"classify": service.classifiers, "detect": service.detectors}
    records = [
        {"name": name, "task": task, "labels": getattr(getattr(model, "classifier", model), "labels", [])}
        for task, models in tasks.items()
        for name, model in models.items()
    ]
    return Answer({"models": records})


@router.post("/classify", response_model=schemas.Classified)
async def classify(
    service: Served,
    image: Photo,
    model: Name = None,
    top: Annotated[int, Query(ge=1, description="Above 1: list the `scores` of so many classes.")] = 1,
    reject: Annotated[
        float,
        Query(ge=0, lt=1, description="Answer `(stranger)` for no known class, and this share of others."),
    ] = 0,
) -> Answer:
    """Say which class a picture shows, or what share of it each class of pixels or blocks takes."""
    classifier = choose("classifier", service.classifiers, model, "model")
    if (top > 1 or reject) and not isinstance(classifier, ww.Classifier):
        raise Refusal(422, "top and reject are for whole pictures' classes")

    def job() -> Answer:
        with service.picture(image, "model") as photo:
            return Answer({"image": image.filename} | classification(classifier, photo, top, reject))

    return await service.workers.run(job)


@router.post("/detect", response_model=schemas.Detected)
async def detect(
    service: Served,
    image: Photo,
    model: Name = None,
    min_score: Annotated[float, Query(ge=0, le=1, description="0.01 lists doubtful objects too.")] = 0.5,
) -> Answer:
    """Say where a detector's classes appear in a photo, best first."""
    detector = choose("detector", service.detectors, model, "model")

    def job() -> Answer:
        with service.picture(image, "model") as photo:
            detections = detector.detect(photo, min_score)
        return Answer({"image": image.filename, "detections": [each.to_json() for each in detections]})

    return await service.workers.run(job)


def classification(model: AnyClassifier, photo: ImageLike, top: int = 1, reject: float = 0) -> dict[str, Any]:
    """A classifier's answer, as the command prints it."""
    if isinstance(model, ww.BlockClassifier):
        return model.label(photo).to_json()
    if isinstance(model, ww.PixelClassifier):
        return {"share": round(float(model.mask(photo).mean()), 4)}
    answer = model.classify(photo, reject=reject)
    likeliest = {label: round(score, 4) for label, score in list(answer.scores.items())[:top]}
    return answer.to_json() | ({"scores": likeliest} if top > 1 else {})
