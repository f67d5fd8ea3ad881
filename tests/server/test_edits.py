import io
import zipfile

import pytest
from catalogs import cover, found
from services import photo

import whatwhere as ww
from whatwhere.server import undo

ONE = {"label": "01"}


def add(client, content, **fields):
    return client.post("/objects", files={"image": ("a.png", content)}, data=fields)


def test_rename_refuses_a_label_that_is_taken(client, catalog):
    assert client.post("/object/rename", params=ONE, data={"to": " 02"}).status_code == 409
    assert client.post("/object/rename?label=03", data={"to": "02"}).status_code == 404
    renamed = client.post("/object/rename", params=ONE, data={"to": "a/../b "})
    assert renamed.json() == {"label": "a/../b", "views": 1, "metadata": {}}
    assert found(catalog, 1) == ["a/../b"]


def test_merge_gathers_the_views(client, catalog):
    statuses = [
        client.post("/object/merge", params=ONE, data={"into": into}).status_code for into in ("01", "9")
    ]
    assert statuses == [422, 404]
    assert client.post("/object/merge", params=ONE, data={"into": "02"}).json()["views"] == 2
    assert found(catalog, 1) == ["02"]


def test_a_picture_is_replaced_or_stays(client, catalog):
    catalog.add(cover(4), label="01")

    def replace(content, view=0):
        return client.put("/object/picture", params=ONE | {"view": view}, files={"image": ("a.png", content)})

    assert [each.status_code for each in (replace(b"no"), replace(cover(3), 2))] == [422, 422]
    twin = replace(cover(4))
    assert twin.status_code == 409 and twin.json()["error"].startswith("a.png: it is another view")
    assert found(catalog, 1) == ["01"]
    assert replace(cover(3)).json()["grade"] == catalog.grade("01").to_json()
    assert [found(catalog, seed) for seed in (1, 3, 4)] == [[], ["01"], ["01"]]


def test_metadata_is_set_and_updated_and_keeps_its_digits(client, catalog):
    text = '{"ean": 106141411234567897, "id": 123456789012345678901234567890, "a": 1, "b": 2}'
    assert text in client.put("/object/metadata", params=ONE, data={"metadata": text}).text
    client.patch("/object/metadata", params=ONE, data={"metadata": '{"c": 3}', "unset": ["a", "b"]})
    expected = {"ean": 106141411234567897, "id": 123456789012345678901234567890, "c": 3}
    for method in "PUT", "PATCH":
        for body in (
            {},
            {"json": {"metadata": {"d": 4}}},
            {"data": {"metadata": "null"}},
            {"data": {"metadata": "[]"}},
        ):
            assert client.request(method, "/object/metadata", params=ONE, **body).status_code == 422
    assert catalog.metadata("01") == expected
    assert client.post("/find", files={"image": photo(1)}).json()["detections"][0]["metadata"] == expected


@pytest.mark.parametrize("content", [b'{"a": 1}', b'\xef\xbb\xbf{"a": 1}\r\n'])
def test_metadata_may_be_a_file(client, catalog, content):
    parts = {"image": cover(3), "metadata": ("blob", content, "application/json")}
    assert client.post("/objects", files=parts, data={"label": "new"}).status_code == 201
    assert catalog.metadata("new") == {"a": 1}


def test_an_add_may_refuse_to_join_an_object(client, catalog):
    assert add(client, cover(3), label="01 ", if_exists="refuse").status_code == 409
    assert catalog.entry("01").views == 1
    assert add(client, cover(3), label="03", if_exists="refuse").status_code == 201


def test_a_region_is_taught(client, catalog):
    outside = add(client, photo(3), label="03", region="900,900,990,990")
    assert outside.status_code == 422 and outside.json()["error"].startswith("a.png: region")
    assert add(client, photo(3), label="03", region="110,60,370,270").status_code == 201
    assert catalog.picture("03").size == (261, 211) and found(catalog, 3) == ["03"]


def test_removals_are_undone_once(client, catalog):
    catalog.add(cover(3), label="01", metadata={"aisle": 4})
    before = catalog.entry("01"), catalog.picture("01", 0).jpeg, catalog.picture("01", 1).jpeg
    view = client.delete("/object", params=ONE | {"view": 0}).json()["undo"]
    assert (found(catalog, 1), found(catalog, 3)) == ([], ["01"])
    rest = client.delete("/object", params=ONE).json()["undo"]
    catalog.compact()
    assert [client.post("/undo", params={"removal": each}).status_code for each in (rest, view, view)] == [
        200,
        200,
        404,
    ]
    assert (catalog.entry("01"), catalog.picture("01", 0).jpeg, catalog.picture("01", 1).jpeg) == before


@pytest.mark.parametrize("limit", ["MAX_REMOVALS", "MAX_BYTES"])
def test_the_oldest_removal_is_forgotten(client, catalog, monkeypatch, limit):
    monkeypatch.setattr(undo, limit, 1 if limit == "MAX_REMOVALS" else len(catalog.image("02")) * 3 // 2)
    tokens = [client.delete("/object", params={"label": label}).json()["undo"] for label in ("01", "02")]
    assert [client.post("/undo", params={"removal": each}).status_code for each in tokens] == [404, 200]


def test_a_removal_that_is_too_large_has_no_undo(client, monkeypatch):
    monkeypatch.setattr(undo, "MAX_BYTES", 10)
    assert client.delete("/object", params=ONE).json()["undo"] is None


def test_a_query_lists_in_natural_order_with_its_count(client, catalog):
    for seed, label in enumerate(["Tea 10", "tea 2", "mug"], 3):
        catalog.add(
            cover(seed), label=label, metadata={"for": "thé"} if label == "mug" else {"kind": "the drink"}
        )
    first = client.get("/objects?query=THE&limit=2").json()
    last = client.get("/objects", params={"query": "THE", "after": first["next"]}).json()
    assert [each["label"] for each in first["objects"] + last["objects"]] == ["mug", "tea 2", "Tea 10"]
    assert (first["total"], last["total"], last["next"]) == (3, 3, None)
    assert client.get("/objects?query=").json()["objects"][-1]["label"] == "Tea 10"
    assert client.get("/metadata-keys").json() == {"keys": ["for", "kind"]}


def test_an_export_goes_back_in_by_a_bulk_add(client, catalog):
    catalog.add(cover(3), label="=01/é", metadata={"ean": 106141411234567897, "sizes": [1, 2]})
    before, archive = catalog.objects(), zipfile.ZipFile(io.BytesIO(client.get("/export").content))
    assert client.app.state.service.workers.load == 0
    for label in catalog.labels:
        catalog.remove(label)
    files = [
        ("list" if name.endswith(".csv") else "images", (name, archive.read(name)))
        for name in archive.namelist()
    ]
    assert client.post("/objects/batch", files=files).is_success
    assert ww.Catalog(catalog.path).objects() == before and found(catalog, 3) == ["=01/é"]
