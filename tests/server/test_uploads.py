"""Uploads that arrive slowly, or never finish. The event loop's clock is simulated, so nothing sleeps."""

import asyncio

import httpx2
import pytest
from services import photo

from whatwhere.server.uploads import MAX_STALL_SECONDS, MIN_BYTES_PER_SECOND

UPLOAD = httpx2.Request("POST", "http://localhost/find", files={"image": ("photo.jpg", photo(1))})
BODY = UPLOAD.read()


def run(app, scenario):
    """Run ``scenario(client, wait)``, where ``await wait(seconds)`` moves the clock on."""

    async def main():
        now = 0

        async def wait(seconds):
            nonlocal now
            now += seconds
            for _ in range(20):  # The timers that are now due fire in these turns of the loop.
                await asyncio.sleep(0)

        asyncio.get_running_loop().time = lambda: now
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(app), base_url=UPLOAD.url.join("/")
        ) as c:
            return await scenario(c, wait)

    return asyncio.run(main())


def post(client, body, headers=UPLOAD.headers):
    return client.post("/find", content=body, headers=headers)


@pytest.mark.parametrize(
    ("size", "pause", "status"),
    [
        (MIN_BYTES_PER_SECOND, 1, 200),
        (MIN_BYTES_PER_SECOND * MAX_STALL_SECONDS, MAX_STALL_SECONDS - 1, 200),
        (len(BODY) - 1, MAX_STALL_SECONDS + 1, 408),
        (MIN_BYTES_PER_SECOND // 10, 1, 408),
    ],
    ids=["steady", "in bursts", "stalled at the last byte", "trickling"],
)
def test_only_a_stalled_or_trickling_upload_times_out(client, size, pause, status):
    assert len(BODY) > MIN_BYTES_PER_SECOND * MAX_STALL_SECONDS  # Each upload outlasts a stall.

    async def body(wait):
        for start in range(0, len(BODY), size):
            await wait(pause if start else 0)
            yield BODY[start : start + size]

    response = run(client.app, lambda client, wait: post(client, body(wait)))
    assert response.status_code == status
    assert ('"label": "01"' if status == 200 else "stalled") in response.text


@pytest.mark.parametrize(
    "headers", [UPLOAD.headers, {"Content-Type": UPLOAD.headers["Content-Type"]}], ids=["sized", "chunked"]
)
def test_stalled_uploads_count_in_the_queue_until_they_time_out(connect, headers):
    read = []

    async def stalled(number):
        read.append(number)
        yield BODY[:5000]
        await asyncio.Event().wait()

    async def scenario(client, wait):
        uploads = [asyncio.create_task(post(client, stalled(number), headers)) for number in range(5)]
        await wait(0)
        assert (await client.get("/health")).is_success
        assert "whatwhere_queue 2.0" in (await client.get("/metrics")).text
        await wait(MAX_STALL_SECONDS + 1)
        assert [each.status_code for each in await asyncio.gather(*uploads)] == [408, 408, 503, 503, 503]
        assert read == [0, 1]
        assert "whatwhere_queue 0.0" in (await client.get("/metrics")).text

    run(connect(queue=2).app, scenario)


def test_the_closing_boundary_may_be_split_between_chunks(client):
    async def body():
        yield BODY[:-60]
        for byte in BODY[-60:]:
            yield bytes([byte])

    assert run(client.app, lambda client, _: post(client, body())).status_code == 200


def test_an_upload_takes_one_place_in_the_queue(connect):
    client = connect(queue=1)
    assert [post(client, BODY).status_code for _ in range(2)] == [200, 200]
