"""Several catalogs and trained models in one service."""

import json

import httpx2
import pytest
from catalogs import catalog_of
from fastapi.testclient import TestClient
from services import photo, served
from stored_detectors import SCENE
from stored_models import PICTURE

import whatwhere as ww
from whatwhere.cli.app import run
from whatwhere.server import create_app

PHOTO = {"image": photo(3)}


def test_a_request_names_its_catalog_and_reaches_no_other(catalog, tmp_path):
    several = {"shop": catalog, "books": catalog_of([3], tmp_path / "books.ww"), "folder": catalog_of([1])}
    client = TestClient(create_app(several), "http://localhost")
    listed = [tuple(each.values()) for each in client.get("/catalogs").json()["catalogs"]]
    assert listed == [("shop", 2, False), ("books", 1, False), ("folder", 1, True)]
    found = [client.post(f"/find?catalog={name}", files=PHOTO).json()["detections"] for name in several]
    assert list(map(len, found)) == [0, 1, 0]
    refused = [client.delete(f"/object?label=01{more}") for more in ("", "&catalog=", "&catalog=folder")]
    assert [each.status_code for each in refused] == [422, 404, 403] and "01" in catalog
    token = client.delete("/object?label=01&catalog=shop").json()["undo"]
    assert [
        client.post(f"/undo?removal={token}&catalog={name}").status_code for name in ("books", "shop")
    ] == [404, 200]
    assert client.post("/detect", files=PHOTO).json() == {"error": "no detector is served"}


@pytest.mark.parametrize(
    ("task", "name", "picture", "options"),
    [
        ("classify", "plain-looks", PICTURE, {"top": 2}),
        ("classify", "pixels", PICTURE, {}),
        ("classify", "blocks", PICTURE, {}),
        ("detect", "hog-detector", SCENE, {"min_score": 0.3}),
    ],
)
def test_a_models_answer_is_the_commands(model_files, capsys, task, name, picture, options):
    client = TestClient(
        create_app({each: ww.load(file) for each, file in model_files.items()}), "http://localhost"
    )
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    run([task, str(model_files[name]), str(picture), "--json", *flags])
    files = {"image": (str(picture), picture.read_bytes())}
    answer = client.post(f"/{task}", params={"model": name} | options, files=files).json()
    assert answer == json.loads(capsys.readouterr().out) and answer.get("detections", True)
    assert {each["name"]: each["task"] for each in client.get("/models").json()["models"]}[name] == task


def test_the_command_serves_them_together(catalog, model_files, tmp_path):
    more = tmp_path / "new.ww", model_files["hog-detector"], model_files["plain-looks"]
    with served(catalog.path, *more, "--allow-origin=http://localhost:3000") as process:
        client = httpx2.Client(
            base_url=process.url, headers={"Origin": "http://localhost:3000"}, trust_env=False
        )
        with client:
            assert [each["name"] for each in client.get("/catalogs").json()["catalogs"]] == ["shop", "new"]
            assert client.post("/detect", files={"image": SCENE.read_bytes()}).json()["detections"]
            assert client.post("/classify", files=PHOTO).json()["label"]


@pytest.mark.parametrize(
    ("other", "cause"), [("old/shop.ww", "both be served as 'shop'"), ("typo.model", "typo.model")]
)
def test_the_command_refuses_paths_that_cannot_be_meant(catalog, capsys, other, cause):
    assert run(["serve", str(catalog.path), str(catalog.path.parent / other)]) != 0
    assert cause in capsys.readouterr().err


def test_a_path_is_no_catalog():
    with pytest.raises(ww.ArgumentError, match="give a Catalog"):
        create_app("shop.ww")
