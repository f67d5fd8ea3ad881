import asyncio

import httpx2
import pytest
from catalogs import cover
from fastapi import FastAPI
from fastapi.testclient import TestClient
from services import VALID, photo

import whatwhere as ww
from whatwhere.server import Settings, create_app

PHOTO = {"image": ("photo.jpg", photo(1))}
PRIVATE = [route for route in VALID if route != ("GET", "/health")]
WRITING = [
    (method, path) for method, path in VALID if method != "GET" and path.startswith(("/object", "/undo"))
]
FRONT_END = {"Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-site"}


def send(client, route):
    query, form = VALID[route]
    return client.request(*route, params=query, files=form)


def statuses(client, headers):
    return {client.request(method, route, headers=headers).status_code for method, route in PRIVATE}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "shop.example", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(ww.ArgumentError, match="WHATWHERE_TOKEN"):
        Settings(host=host)
    assert "secret" not in repr(Settings(host=host, token="secret"))


@pytest.mark.parametrize("token", ["", "two words", "é"])
def test_a_token_must_fit_a_header(token):
    with pytest.raises(ww.ArgumentError, match="token must be"):
        Settings(token=token)


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer secre", "Basic secret", "Bearer é".encode()])
def test_without_the_token_only_the_page_and_health_answer(connect, given):
    client = connect(token="secret")
    assert statuses(client, {"Authorization": given}) == {401}
    assert all(client.get(route).is_success for route in ("/", "/static/main.js", "/docs", "/health"))


def test_the_token_serves_under_any_host_name(connect):
    client = connect(token="secret")
    headers = {"Authorization": "Bearer secret", "Host": "shop.example", "Origin": "https://shop.example"}
    assert client.post("/find", files=PHOTO, headers=headers).status_code == 200
    assert client.get("/openapi.json").json()["paths"]["/find"]["post"]["security"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8000", "Origin": "http://localhost.other.example:8000"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_neither_read_nor_change(client, catalog, headers):
    assert statuses(client, headers) == {403}
    assert catalog.labels == ["01", "02"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:8000", "[::1]", "[::1]:8000"])
def test_every_name_of_loopback_is_served(client, host):
    assert client.get("/objects", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_link_from_another_site_opens_the_page_under_its_policy(client):
    response = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    policy = response.headers["Content-Security-Policy"]
    assert response.is_success and "default-src 'none'" in policy and "unsafe" not in policy


def test_read_only_answers_and_changes_nothing(connect, catalog):
    client = connect(read_only=True)
    assert len(WRITING) == 9 and {send(client, route).status_code for route in WRITING} == {403}
    assert client.post("/find", files=PHOTO).is_success and catalog.labels == ["01", "02"]


def test_a_name_from_a_client_is_neither_read_nor_written(client, tmp_path):
    (existing := tmp_path / "cover.png").write_bytes(cover(1))
    assert client.post("/find", data={"image": str(existing)}).status_code == 422
    named = str(tmp_path / "new.png")
    assert client.post("/objects", files={"image": (named, cover(3))}, data={"label": named}).is_success
    assert {path.name for path in tmp_path.iterdir()} == {"cover.png", "shop.ww"}


def test_too_many_pixels_are_refused_from_the_header(connect):
    response = connect(max_pixels=100_000).post("/find", files={"image": ("wide.jpg", photo(1)[:1000])})
    assert response.status_code == 413
    assert response.json()["error"] == "wide.jpg: 520 x 340 is over the limit of 100,000 pixels"


@pytest.mark.parametrize(("length", "most_read"), [({"Content-Length": "1000000"}, 0), ({}, 11)])
def test_too_many_bytes_are_refused_without_reading_them(connect, length, most_read):
    read = []

    async def body():
        yield b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
        for chunk in range(1000):
            read.append(chunk)
            yield bytes(1000)

    async def post():
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(connect(max_bytes=10_000).app)
        ) as client:
            headers = {"Content-Type": "multipart/form-data; boundary=x"} | length
            return await client.post("http://localhost/find", content=body(), headers=headers)

    response = asyncio.run(post())
    assert response.status_code == 413 and "10,000 bytes" in response.json()["error"]
    assert len(read) <= most_read


def test_a_full_queue_refuses_all_but_the_cheap_routes(full):
    client = full(queue=1)
    client.app.state.service.workers.load = 1
    answered = {route[1] for route in VALID if send(client, route).status_code != 503}
    assert answered == {"/objects", "/thumbnail", "/catalogs", "/models", "/health", "/metrics"}


def test_every_route_that_takes_a_picture_keeps_to_the_limits(full, catalog):
    for limit, cause in ({"max_pixels": 1000}, "1,000 pixels"), ({"max_memory": 1_000_000}, "limit of 1 MB"):
        client = full(**limit)
        for route in (route for route, (_, form) in VALID.items() if form and form[0][0].startswith("image")):
            response = send(client, route)
            assert cause in response.text and response.status_code == (200 if "batch" in route[1] else 413)
    assert catalog.labels == ["01", "02"]


def test_an_allowed_origin_passes_its_preflight_and_can_read_answers_and_errors(connect):
    client = connect(token="secret", allow_origins=["HTTP://localhost:3000/"])
    asking = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "authorization"}
    responses = [
        client.options("/object/metadata", headers=FRONT_END | asking),
        client.get("/objects", headers=FRONT_END),
        client.post("/preview", files=PHOTO, headers=FRONT_END | {"Authorization": "Bearer secret"}),
    ]
    assert [each.status_code for each in responses] == [200, 401, 200]
    assert {each.headers["Access-Control-Allow-Origin"] for each in responses} == {FRONT_END["Origin"]}
    assert "X-Original-Width" in responses[2].headers["Access-Control-Expose-Headers"]


@pytest.mark.parametrize("allowed", [[], ["http://localhost:300"], ["https://localhost:3000"]])
def test_no_other_origin_is_allowed(connect, allowed):
    client = connect(allow_origins=allowed)
    assert statuses(client, FRONT_END) == statuses(client, {"Sec-Fetch-Site": "cross-site"}) == {403}
    preflight = client.options("/find", headers=FRONT_END | {"Access-Control-Request-Method": "POST"})
    assert not preflight.is_success and "Access-Control-Allow-Origin" not in preflight.headers


@pytest.mark.parametrize(
    "origin", ["*", "null", "localhost:3000", "http://*.example", "http://a.example/app", ""]
)
def test_an_origin_is_one_site(origin):
    with pytest.raises(ww.ArgumentError, match="an origin is"):
        Settings(allow_origins=[origin])


def test_an_origin_is_kept_as_browsers_send_it():
    given = ["https://Shop.example:443/", "http://[::1]:80", "http://a.example:443"]
    assert Settings(allow_origins=given).allow_origins == ("https://shop.example", "http://[::1]", given[2])
    assert Settings(allow_origins=given[2]).allow_origins == (given[2],)


@pytest.mark.parametrize(
    ("address", "settings", "status"),
    [
        ("127.0.0.1", {}, 200),
        ("::ffff:127.0.0.1", {}, 200),
        ("192.0.2.1", {}, 403),
        ("192.0.2.1", {"token": "other"}, 401),
        ("192.0.2.1", {"token": "secret"}, 200),
        ("192.0.2.1", {"external_auth": True}, 200),
    ],
)
def test_a_mounted_app_answers_other_machines_only_if_told_to(catalog, address, settings, status):
    (outer := FastAPI()).mount("/vision", create_app(catalog, Settings(**settings)))
    client = TestClient(
        outer, "http://localhost", client=(address, 50000), headers={"Authorization": "Bearer secret"}
    )
    assert client.get("/vision/objects").status_code == status
    assert client.get("/vision/objects", headers=FRONT_END).status_code == 403
    assert client.get("/vision/docs").status_code == (403 if status == 403 else 200)
