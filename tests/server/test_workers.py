import asyncio
import threading

import pytest

import whatwhere as ww
from whatwhere.server.answers import Refusal, failure
from whatwhere.server.workers import Workers
from whatwhere.simd import thread_count


@pytest.fixture
def workers():
    ww.set_threads(2)
    yield Workers(capacity=2)
    ww.set_threads(None)


def beside(workers, blocked, job, **options):
    """The result of `job`, while so many other jobs cannot end."""

    async def run():
        release = threading.Event()
        others = [asyncio.create_task(workers.run(release.wait, **options)) for _ in range(blocked)]
        await asyncio.sleep(0)
        try:
            return await workers.run(job)
        finally:
            release.set()
            await asyncio.gather(*others)

    return asyncio.run(run())


def test_only_a_lone_request_has_all_threads(workers):
    assert [beside(workers, others, thread_count) for others in (0, 1, 0)] == [2, 1, 2]


def test_a_full_queue_answers_503_and_recovers(workers):
    with pytest.raises(Refusal) as refused:
        beside(workers, 2, thread_count)
    response = failure(refused.value)
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert beside(workers, 1, lambda: "served") == "served"


def test_waiting_writers_hold_up_no_query():
    assert beside(Workers(capacity=100), 99, lambda: "served", writes=True) == "served"
