"""Every form of a picture, as the photo or the mask of every command and route that takes one."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from awkward import FEW_LOSSLESS, FEW_LOSSY, LOSSLESS, LOSSY, barren, broken, grey, stored, twins, write_files
from fastapi.testclient import TestClient
from pictures import encoded, textured
from PIL import Image
from skies import View, random_stars
from solid_scenes import photograph, prism, random_pose
from workshop import PHOTO

import whatwhere as ww
from whatwhere.server.app import create_app
from whatwhere.server.settings import Settings

FOLDER = "Fotos größe 书"
BROKEN, BARREN = set(broken(PHOTO)), set(barren(PHOTO))
NAMES = {"image", "drawing", "drawings", "mask", "output", "used", "left_out", "reasons"}


class Job(NamedTuple):
    """`gist` takes from a record the numbers that lossy coding may change by `tolerance`."""

    line: str
    gist: object
    tolerance: float
    picture: str = "photo"


def best_box(record):
    return record["detections"][0]["box"]


ON_FOLDERS = {
    "find": Job("find {}/shop.ww", best_box, 1),
    "search": Job("search {}/shop.ww", lambda record: [record["hits"][0]["label"] == "part"], 0),
    "search by look": Job("search {}/objects --by gist", lambda record: [record["hits"][0]["score"]], 0.05),
    "describe": Job("describe --feature colour_moments", lambda record: record["values"][0], 0.1),
    "classify": Job("classify {}/classifier", lambda record: [record["score"]], 0.1),
    "classify pixels": Job("classify {}/pixels", lambda record: [record["share"]], 0.02),
    "classify blocks": Job("classify {}/blocks", lambda record: [*record["shares"].values()], 0.2),
    "detect": Job("detect {}/detector", best_box, 2),
    "detect by cascade": Job("detect {}/cascade.xml", lambda record: [bool(record["detections"])], 0),
    "sky": Job("sky {}/stars.csv", lambda record: [*record["pointing"].values()][:4], 0.2, "night"),
}
ON_PAIRS = {
    "align": Job("align {}/objects/part.png", lambda record: np.array(record["matrix"])[:2, 2], 1),
    "stereo": Job("stereo {}/objects/part.png", lambda record: np.array(record["homography"])[:2, :2], 0.1),
    "stitch": Job("stitch -o out.png {}/objects/part.png", lambda record: record["size"], 3),
}
POSE = Job("mesh pose {}/wedge.stl --camera 350", lambda record: record["pose"]["rotation"], 0.03, "wedge")


@cache
def picture(name):
    if name == "night":
        return grey(
            (View(120, 30, 45, 30, (320, 240)).photo(random_stars(2000)) // 16).clip(0, 255).astype("u1")
        )
    if name == "wedge":
        (vertices, faces), random = prism("wedge"), np.random.default_rng(1)
        view = photograph(random, vertices, faces, *random_pose(random, vertices), textured(1) // 4)
        return grey(np.asarray(Image.fromarray(view).reduce(2)))
    return PHOTO


@cache
def files(name):
    pixels = picture(name)
    paired = {
        f"{side} {form}": content
        for form, both in twins(pixels).items()
        for side, content in zip(("odd", "plain"), both, strict=True)
    }
    return (
        {"clean.png": encoded(pixels)}
        | stored(pixels, LOSSLESS | LOSSY)
        | paired
        | broken(pixels)
        | barren(pixels)
    )


def few_files(name):
    kinds = "clean.png", "odd cut-out.png", "plain cut-out.png", "1x1.png", "3x5000.png", "constant.png"
    return {form: files(name)[form] for form in (*kinds, *FEW_LOSSLESS, *FEW_LOSSY, *BROKEN)}


@pytest.fixture
def run(command, workshop):
    return lambda line, *more: command(line.format(workshop), *more, "--json")


def check(job, records, may_refuse=()):
    """`records` has the answer to some or all of the job's `files`, by their names."""
    json.dumps(records, allow_nan=False)
    answers = {name: {key: each[key] for key in each.keys() - NAMES} for name, each in records.items()}
    for name, answer in answers.items():
        if name in BROKEN or (name in may_refuse and "error" in answer):
            assert name in answer["error"] and "\n" not in answer["error"]
        elif name in LOSSLESS and job.picture == "night":  # Stars are measured on more than 8 bits.
            np.testing.assert_allclose(
                job.gist(answer), job.gist(answers["clean.png"]), 0, 1e-3, err_msg=name
            )
        elif name in LOSSLESS:
            assert answer == answers["clean.png"], name
        elif name in LOSSY:
            expected = np.array(job.gist(answers["clean.png"]), float)
            np.testing.assert_allclose(
                np.array(job.gist(answer), float), expected, 0, job.tolerance, err_msg=name
            )
        elif name.startswith("odd "):
            assert answer == answers[name.replace("odd", "plain")], name
        else:
            assert "error" not in answer, name


@pytest.mark.parametrize("name", ON_FOLDERS)
def test_a_folder_of_photos(run, name):
    job = ON_FOLDERS[name]
    result = run(job.line, str(write_files(Path(FOLDER), files(job.picture))))
    assert (result.status, result.errors) == (1, [])
    assert [record["image"] for record in result.records] == [
        str(Path(FOLDER, each)) for each in sorted(files(job.picture))
    ]
    check(job, {Path(record["image"]).name: record for record in result.records})


def test_photos_of_a_mesh(run):
    """A pose takes long, so this has fewer forms still."""
    forms = (
        "clean.png",
        "turned-6.png",
        "big-endian.tif",
        "press.jpg",
        "1x1.png",
        "3x5000.png",
        "constant.png",
        *BROKEN,
    )
    result = run(POSE.line, str(write_files(Path(FOLDER), {form: files("wedge")[form] for form in forms})))
    check(POSE, {Path(record["image"]).name: record for record in result.records})


@pytest.mark.parametrize("name", ON_PAIRS)
def test_one_of_a_pair(run, name):
    job, records = ON_PAIRS[name], {}
    write_files(Path(FOLDER), few_files("photo"))
    for form in few_files("photo"):
        result = run(job.line, str(Path(FOLDER, form)))
        records[form] = result.records[0] if result.out else {"error": result.errors[0]}
        assert result.status == ("error" in records[form])
        if name == "stitch" and form not in BROKEN and "error" in records[form]:
            assert form not in LOSSLESS | LOSSY and "overlap" in records.pop(form)["error"]
    check(job, records)


@pytest.mark.parametrize("route", ["find", "search", "objects"])
def test_uploads(workshop, route):
    catalog = ww.Catalog("new.ww" if route == "objects" else workshop / "shop.ww")
    client, records = TestClient(create_app(catalog, Settings()), "http://localhost"), {}
    for name, content in (few_files if route == "objects" else files)("photo").items():
        fields = {"label": name} if route == "objects" else {}
        response = client.post(f"/{route}", files={"image": (name, content)}, data=fields)
        records[name] = response.json()
        assert records[name]["image"] == name
        assert response.status_code in ((413, 422) if "error" in records[name] else (200, 201))
        if route == "objects" and "error" not in records[name]:
            assert records[name]["label"] == name
            thumbnail = client.get("/thumbnail", params={"label": name}).content
            records[name] = {"tones": ww.features.colour_layout(thumbnail).round(1).tolist()}
            client.delete("/object", params={"label": name})
    if route == "objects":
        assert "too little detail" in records["constant.png"]["error"]
        check(Job("", lambda record: record["tones"], 0.5), records, may_refuse=BARREN)
    else:
        check(ON_FOLDERS[route], records)


@pytest.mark.parametrize(
    "line",
    [job.line for name, job in (ON_FOLDERS | ON_PAIRS).items() if name not in ("classify", "stitch")]
    + ["find {}/shop.ww --explain", "describe --feature harris", POSE.line],
)
def test_drawings_are_upright_and_any_picture_can_be_drawn(run, line):
    forms, drawings = ["clean.png", "turned-7.png", "1x1.png", "3x5000.png"], []
    write_files(Path(), {form: files("photo")[form] for form in forms})
    for form in forms:
        Path(form).replace("photo.png")  # as a caption holds the name
        result = run(line, "photo.png", "--draw", form)
        assert result.status == 0, result.errors
        drawings.append([file.read_bytes() for file in sorted(Path(form).iterdir())])
    assert drawings[0] == drawings[1] != []


@pytest.mark.parametrize(
    "line", ["find {}/shop.ww", "detect {}/detector", "detect {}/cascade.xml", "describe --feature lbp"]
)
def test_masks(run, line):
    mask = np.zeros_like(PHOTO)
    mask[:, 120:] = 255
    forms = {name: save for name, save in FEW_LOSSLESS.items() if "wide" not in name}  # That one has no zero.
    masks = stored(mask, forms) | {"1-bit.png": encoded(mask > 0), "label.png": encoded(mask // 255)}
    bad = broken(mask) | {"small.png": encoded(mask[1:])}
    write_files(Path(), masks | bad | {"photo.png": encoded(PHOTO), "clean.png": encoded(mask)})
    expected = run(f"{line} photo.png --mask clean.png")
    assert expected.out != run(f"{line} photo.png").out
    for name in masks:
        assert run(f"{line} photo.png --mask", name) == expected, name
    for name in bad:
        result = run(f"{line} photo.png --mask", name)
        assert result.status == 1 and name in result.out + "".join(result.errors)
