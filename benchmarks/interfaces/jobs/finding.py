"""Finding objects in photos and videos, and searching."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from calibration.scenes import camera_view, paste
from harness.rows import Setup
from numpy.typing import NDArray
from PIL import Image
from recognition.opencv_pipeline import Pipeline

import whatwhere as ww
from interfaces.jobs import Answer, Case, Peer, Route
from interfaces.jobs.catalogs import PIPELINE, catalog_of, collection, pipeline, stored_collection, upload
from interfaces.jobs.inputs import PHOTO_SIZES, in_words, kept, save_photo, wall

FRAMES = 4, 24, 240


def find(setup: Setup, size: int, is_shown: bool = True) -> Case:
    objects, stored = _objects(setup)
    photo, catalog = _photo(setup, objects[0] if is_shown else None, "ukbench", size), ww.Catalog(stored)
    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: _detections(catalog.find(photo)),
        ["find", stored, photo],
        lambda answer: _labels(answer, "detections") == [objects[0].stem] * is_shown,
        Peer(PIPELINE, lambda: _detections(pipeline(objects).find(photo)), is_lazy=True),
        Route(stored, lambda service: [upload(service, "/find", photo)]),
    )


def find_one(setup: Setup, size: int) -> Case:
    """With no catalog made beforehand."""
    picture = _objects(setup)[0][0]
    photo = _photo(setup, picture, "ukbench", size)

    def python() -> Answer:
        (catalog := ww.Catalog()).add(picture)
        return _detections(catalog.find(photo))

    return Case(
        in_words(PHOTO_SIZES[size]),
        python,
        ["find", picture, photo],
        lambda answer: _labels(answer, "detections") == [picture.stem],
        Peer(PIPELINE, lambda: _detections(Pipeline([picture]).find(photo))),
    )


def find_in_video(setup: Setup, size: int) -> Case:
    import av

    (objects, stored), count = _objects(setup), FRAMES[size]

    def film(path: Path) -> None:
        backdrop = wall(setup.pictures("ukbench")[::4], (1280 + count, 720))
        with av.open(path, "w") as file:
            stream = file.add_stream("libx264", 30, {"preset": "veryfast"}, width=1280, height=720)
            for number in range(count):
                frame = backdrop[:, number : number + 1280].copy()
                _show(objects[0], frame, 0.5 + 0.15 * np.sin(number / np.array([20, 33])))
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            file.mux(stream.encode())

    def decode() -> int:
        with av.open(clip) as file:
            file.streams.video[0].thread_count = 1
            return sum(frame.width for frame in file.decode(video=0))

    def is_right(answer: Answer) -> bool:
        seen = [(each["label"], len(each["sightings"])) for each in answer[0]["appearances"]]
        return seen == [(objects[0].stem, count)]

    clip, catalog = kept(setup, f"clip-{count}.mp4", film), ww.Catalog(stored)
    return Case(
        f"{count} frames of 720p",
        lambda: [{"appearances": [each.to_json() for each in ww.track_video(catalog, clip)]}],
        ["find", stored, clip],
        is_right,
        Peer("decoding", decode, True),
    )


def search(setup: Setup, size: int) -> Case:
    files, stored = collection(setup, size), stored_collection(setup, size)
    photo, catalog = _photo(setup, files[0], "panoramas", 1), ww.Catalog(stored)
    return Case(
        f"{len(files)} pictures",
        lambda: [{"hits": [hit.to_json() for hit in catalog.search(photo)]}],
        ["search", stored, photo],
        lambda answer: _labels(answer, "hits")[:1] == [files[0].stem],
        Peer(
            PIPELINE,
            lambda: [{"hits": [each.to_json() for each in pipeline(files).find(photo)]}],
            is_lazy=True,
        ),
        Route(stored, lambda service: [upload(service, "/search", photo)]),
    )


def template(setup: Setup, size: int) -> Case:
    photo = _photo(setup, None, "ukbench", size)
    left, top = (side // 3 for side in PHOTO_SIZES[size])
    part = kept(
        setup,
        f"part-{size}.png",
        lambda path: Image.open(photo).crop((left, top, left + 64, top + 64)).save(path),
    )

    def by_opencv() -> tuple:
        return cv2.minMaxLoc(
            cv2.matchTemplate(cv2.imread(str(photo)), cv2.imread(str(part)), cv2.TM_CCOEFF_NORMED)
        )

    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: _detections(ww.features.match_template(photo, part)),
        ["template", part, photo],
        lambda answer: np.allclose(answer[0]["detections"][0]["box"][:2], (left, top), atol=1),
        Peer("OpenCV", by_opencv),
    )


def _objects(setup: Setup) -> tuple[tuple[Path, ...], Path]:
    """Photos of groups of people stand for posters."""
    files = tuple(file for file in setup.pictures("pratheepan_skin") if file.stem.startswith("family"))
    return files, catalog_of(setup, "posters.ww", files)


def _photo(setup: Setup, picture: Path | None, backdrop: str, size: int) -> Path:
    def make(path: Path) -> None:
        scene = wall(setup.pictures(backdrop)[::4], PHOTO_SIZES[size])
        if picture:
            _show(picture, scene, np.array([0.45, 0.55]))
        save_photo(scene, path)

    return kept(setup, f"{backdrop}-{'with' if picture else 'without'}-{size}.jpg", make)


def _show(picture: Path, scene: NDArray, place: NDArray) -> None:
    """Slanted, half as large as the scene is high, and at these shares of its width and height."""
    image, size = Image.open(picture).convert("RGB"), scene.shape[1::-1]
    view = camera_view(np.random.default_rng(0), image.size, place * size, size[1] / 2, slant=0.5)
    paste(scene, np.asarray(image), view)


def _detections(found: list[ww.Detection]) -> Answer:
    return [{"detections": [each.to_json() for each in found]}]


def _labels(answer: Answer, key: str) -> list[str]:
    return [each["label"] for each in answer[0][key]]


JOBS = {
    "find": find,
    "find nothing": partial(find, is_shown=False),
    "find one picture": find_one,
    "find in video": find_in_video,
    "search": search,
    "template": template,
}
