import json

import numpy as np
import pytest
from catalogs import catalog_of, cover
from pictures import corners_of, encoded, homography, project, textured
from services import CORNERS, PHOTO_SIZE, photo
from silhouettes import blob, drawn, posed

from whatwhere.cli.app import run
from whatwhere.image import load


def upload(client, route, content, name="photo.jpg", **fields):
    return client.post(route, files={"image": (name, content)}, data=fields)


@pytest.mark.parametrize("name", ["find", "search"])
def test_the_json_is_the_commands(client, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photo.jpg").write_bytes(photo(1))
    run([name, "shop.ww", "photo.jpg", "--json"])
    printed = capsys.readouterr().out
    assert '"01"' in printed and upload(client, f"/{name}", photo(1)).text == printed.strip()


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_matches_name_the_view_and_lie_in_original_pixels(client, catalog, is_mirrored):
    large = (
        textured(3, 200, 150).repeat(4, axis=0).repeat(4, axis=1)
    )  # A catalog reduces a picture of this size.
    catalog.add(large, label="02")
    image = load(photo(3), colour=True).pixels[:, :: -1 if is_mirrored else 1]
    (found,) = upload(client, "/find?matches=true&mirrored=true", encoded(image)).json()["detections"]
    matches = found["matches"]
    assert (found["label"], found["view"], matches["reference_size"]) == ("02", 1, [800, 600])
    corners = (PHOTO_SIZE[0] - 1, 0) + CORNERS * (-1, 1) if is_mirrored else CORNERS
    errors = project(homography(corners_of(large), corners), matches["in_reference"]) - matches["in_photo"]
    assert len(errors) >= 10 and np.median(np.hypot(*errors.T)) < 1.5


def test_a_plain_shape_is_added_and_found(client):
    shape, scene = drawn(posed(blob(1))), textured(9, 400, 300)
    scene[50:251, 100:301][np.rot90(shape) > 127] = 230, 30, 200
    assert upload(client, "/objects", encoded(shape), "a.png", label="blob").status_code == 201
    (found,) = upload(client, "/find?matches=true", encoded(scene)).json()["detections"]
    assert found["label"] == "blob" and found["matches"]["in_photo"]
    rows, columns = np.nonzero(np.rot90(shape) > 127)
    around = 100 + columns.min(), 50 + rows.min(), 100 + columns.max(), 50 + rows.max()
    np.testing.assert_allclose(found["box"], around, atol=2)


def test_search_takes_top_and_a_region(client):
    hits = upload(client, "/search?top=1&region=100,50,380,280", photo(2)).json()["hits"]
    assert [hit["label"] for hit in hits] == ["02"]
    refused = upload(client, "/search?region=1,2,3", photo(2))
    assert refused.status_code == 422 and "four numbers" in refused.json()["error"]


@pytest.mark.parametrize(
    "label", ["a/../b", "..", "100%25 + 5%", "<b>&</b>", "Mörk 書 🙂", "a\r\nX: y", "? #\0"]
)
def test_an_object_of_any_label_is_added_read_found_and_removed(client, catalog, label):
    added = upload(client, "/objects", cover(3), "a.png", label=label, metadata='{"note": "<i>"}')
    grade, query = catalog.grade(label).to_json(), {"label": label}
    assert added.status_code == 201
    assert added.json() == {"image": "a.png", "label": label, "status": "added", "grade": grade}
    again = upload(client, "/objects", cover(3), label=label)
    assert (again.status_code, again.json()["status"]) == (200, "unchanged")

    described = client.get("/object", params=query).json()
    assert described == {"label": label, "views": 1, "metadata": {"note": "<i>"}, "grades": [grade]}
    assert client.get("/thumbnail", params=query).content == catalog.picture(label).jpeg
    assert [each["label"] for each in upload(client, "/find", photo(3)).json()["detections"]] == [label]

    removed = client.delete("/object", params=query).json()
    assert removed == {"label": label, "status": "removed", "undo": removed["undo"]}
    for method, route in ("GET", "/object"), ("GET", "/thumbnail"), ("DELETE", "/object"):
        assert client.request(method, route, params=query).status_code == 404


def test_pages_list_each_object_once(client, catalog):
    catalog.add(cover(3), label="undecodable \udcff")
    first = client.get("/objects?limit=2").json()
    last = client.get("/objects", params={"after": first["next"], "limit": 1}).json()
    assert first["objects"] + last["objects"] == [entry.to_json() for entry in catalog.objects()]
    assert (first["total"], last["next"]) == (3, None)


def test_it_sees_what_another_writer_adds(client, catalog):
    assert upload(client, "/find", photo(3)).json()["detections"] == []
    catalog_of([3], catalog.path)
    assert upload(client, "/find", photo(3)).json()["detections"][0]["label"] == "03"


@pytest.mark.parametrize("route", ["/find", "/search", "/objects"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"hello", "not a picture"), (photo(1)[:5000], "truncated")],
    ids=["empty", "text", "cut"],
)
def test_a_bad_upload_is_named_with_its_cause(client, route, content, cause):
    response = upload(client, route, content, "bad.jpg", **({"label": "bad"} if route == "/objects" else {}))
    assert response.status_code == 422 and response.json()["image"] == "bad.jpg"
    assert response.json()["error"].startswith("bad.jpg: ") and cause in response.json()["error"]


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (encoded(np.zeros((99, 99), np.uint8)), {"label": "blank"}, "photo.jpg: too little detail"),
        (cover(3), {}, "label: "),
        (cover(3), {"label": "a", "metadata": "[1]"}, "metadata"),
        (cover(3), {"label": "a", "metadata": "[" * 5000}, "metadata"),
        (cover(3), {"label": "a", "metadata": '{"a":' * 985 + "1" + "}" * 985}, "metadata"),
        (cover(3), {"label": "a", "metadata": '{"a":' * 150 + "1" + "}" * 150}, "metadata"),
        (cover(3), {"label": "a", "metadata": json.dumps({"a": float("nan")})}, "metadata"),
    ],
    ids=[
        "blank",
        "no label",
        "list",
        "unclosed",
        "too deep for the parser",
        "too deep for the catalog",
        "nan",
    ],
)
def test_a_refused_add_changes_nothing(client, catalog, content, fields, cause):
    response = upload(client, "/objects", content, **fields)
    assert response.status_code == 422 and cause in response.json()["error"]
    assert catalog.labels == ["01", "02"]


def test_damage_is_the_services_fault_and_is_logged(client, catalog, caplog):
    for file in catalog.path.glob("*.pictures"):
        file.unlink()
    response = client.get("/thumbnail?label=01")
    assert response.status_code == 500 and response.json()["error"] in caplog.text


def test_metrics_count_by_operation_and_hold_nothing_of_the_clients(client):
    upload(client, "/find", photo(1))
    client.get("/object?label=private")
    client.get("/private")
    text = client.get("/metrics").text
    assert "private" not in text
    assert {
        'whatwhere_requests_total{operation="find",status="200"} 1.0',
        'whatwhere_requests_total{operation="get_object",status="404"} 1.0',
        'whatwhere_request_seconds_count{operation="find"} 1.0',
        "whatwhere_objects 2.0",
        "whatwhere_queue 0.0",
    } <= set(text.splitlines())
