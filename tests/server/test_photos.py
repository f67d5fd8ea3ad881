import csv
import io

import numpy as np
import pytest
from catalogs import cover
from pictures import encoded
from PIL import Image
from services import PHOTO_SIZE, photo

import whatwhere as ww
from whatwhere.image import load

BATCH = [("images", each) for each in [("1.jpg", photo(1)), ("bad.jpg", b"no"), ("=3.jpg", photo(3))]]


def table(response):
    assert response.headers["Content-Type"].startswith("text/csv") and response.content.startswith(
        b"\xef\xbb\xbf"
    )
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def pixels(response):
    return np.asarray(Image.open(io.BytesIO(response.content)), float)


@pytest.mark.parametrize(
    ("query", "labels"),
    [
        ("labels=01&labels=02", ["01", "02"]),
        ("labels=02", ["02"]),
        ("where=aisle=4", ["01"]),
        ("where=aisle=4&where=aisle=a=b", ["01", "02"]),
        ("where=aisle=4&labels=02", []),
        ("min_score=1", []),
    ],
)
def test_filters_narrow_find_and_search(client, catalog, query, labels):
    catalog.set_metadata("01", {"aisle": 4})
    catalog.set_metadata("02", {"aisle": "a=b"})
    both = {"image": encoded(np.hstack([load(photo(seed)).pixels for seed in (1, 2)]))}
    for route, key in ("/find", "detections"), ("/search", "hits"):
        assert (
            sorted(each["label"] for each in client.post(f"{route}?{query}", files=both).json()[key])
            == labels
        )


@pytest.mark.parametrize("query", ["where=aisle", "where=aisle=4", "labels=03", "min_score=2"])
@pytest.mark.parametrize("route", ["/find", "/search", "/find/batch"])
def test_a_filter_that_cannot_be_meant_is_refused(client, route, query):
    assert (
        client.post(f"{route}?{query}", files=BATCH if "batch" in route else {"image": photo(1)}).status_code
        == 422
    )


def test_a_batch_answers_as_single_requests_do_with_one_place_in_the_queue(connect):
    client = connect(queue=1)
    singly = [client.post("/find", files={"image": file}).json() for _, file in BATCH]
    assert client.post("/find/batch", files=BATCH).json() == {"results": singly}
    assert [len(each.get("detections", "bad")) for each in singly] == [1, 3, 0]


def test_tables_are_safe_in_a_spreadsheet(client, catalog):
    catalog.set_metadata("01", {"name": "=1+1"})
    counts = client.post("/find/batch?counts=true", files=BATCH).json()["counts"]
    assert counts[0] == {"image": "1.jpg", "label": "01", "count": 1, "name": "=1+1"}
    rows = table(client.post("/find/batch?counts=true&format=csv", files=BATCH))
    assert [(row["image"], row["count"], row["name"], bool(row["error"])) for row in rows] == [
        ("1.jpg", "1", "'=1+1", False),
        ("bad.jpg", "", "", True),
        ("'=3.jpg", "0", "", False),
    ]
    assert float(table(client.post("/find/batch?format=csv", files=BATCH))[0]["x0"]) == pytest.approx(
        110, abs=3
    )
    assert table(client.post("/search?format=csv", files={"image": photo(2)}))[0]["label"] == "02"
    assert table(client.get("/objects.csv?query=01")) == [{"label": "01", "views": "1", "name": "'=1+1"}]


def test_the_drawing_is_the_librarys(client, catalog):
    catalog.set_metadata("01", {"name": "A long name for tea"})
    drawn = pixels(client.post("/find/drawing?show=name", files={"image": photo(1, is_turned=True)}))
    found = catalog.find(photo(1, is_turned=True))
    named, labelled = (
        ww.draw_detections(photo(1, is_turned=True), found, show=key) for key in ("name", None)
    )
    assert abs(drawn - named).mean() < min(3, abs(drawn - labelled).mean())


@pytest.mark.parametrize("file_format", ["JPEG", "WEBP", "TIFF", "HEIF", "XMP"])
def test_a_preview_is_upright_and_states_the_originals_size(client, file_format):
    upright = Image.open(io.BytesIO(photo(1)))
    turned, exif = np.rot90(np.asarray(upright)), Image.open(io.BytesIO(photo(1, is_turned=True))).getexif()
    if file_format == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    if file_format == "XMP":
        content = encoded(
            turned, "JPEG", xmp=b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
        )
    else:
        content = encoded(turned, file_format, exif=exif.tobytes())
    response = client.post("/preview?size=260", files={"image": content})
    assert (
        int(response.headers["X-Original-Width"]),
        int(response.headers["X-Original-Height"]),
    ) == PHOTO_SIZE
    assert abs(pixels(response) - upright.reduce(2)).mean() < 4


def test_duplicates_name_the_copy_to_keep(client, catalog):
    catalog.add(Image.open(io.BytesIO(cover(1))).resize((160, 120)), label="small")
    (group,) = client.get("/duplicates").json()["groups"]
    assert group["keeper"] == {"label": "01", "edits": [], "width": 200, "height": 150}
    assert group["copies"] == [{"label": "small", "edits": ["resized"], "width": 160, "height": 120}]
    rows = table(client.get("/duplicates?format=csv"))
    assert [(row["label"], row["keep"]) for row in rows] == [("01", "yes"), ("small", "no")]
