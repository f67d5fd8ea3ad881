import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.errors import ArgumentError
from whatwhere.simd import in_parallel, set_threads, shares, stream_in_parallel, thread_count


@pytest.fixture(autouse=True, scope="module")
def three_threads():
    set_threads(3)
    yield
    set_threads(None)


@settings(derandomize=True)
@given(st.integers(0, 500), st.integers(0, 50), st.integers(1, 16))
def test_shares_cover_the_range_once(total, smallest, multiple):
    parts = shares(total, smallest, multiple)
    assert [i for start, stop in parts for i in range(start, stop)] == list(range(total))
    assert len(parts) <= 3
    assert all(start % multiple == 0 for start, _ in parts)


def test_work_really_overlaps_and_keeps_its_order():
    meeting = threading.Barrier(3, timeout=60)
    assert in_parallel(lambda item: (meeting.wait(), item)[1], range(9)) == list(range(9))


def test_nested_work_stays_on_its_thread():
    assert in_parallel(lambda _: in_parallel(lambda _: thread_count(), range(2)), range(4)) == [[1, 1]] * 4
    assert thread_count() == 3


@pytest.mark.parametrize("run", [in_parallel, stream_in_parallel])
def test_an_error_reaches_the_caller(run):
    with pytest.raises(ZeroDivisionError):
        list(run(lambda item: 1 / (item - 7), range(20)))


def test_a_stream_reads_only_a_little_ahead():
    numbers = count()
    assert list(islice(stream_in_parallel(lambda item: -item, numbers), 3)) == [0, -1, -2]
    assert next(numbers) < 20


def test_a_stream_runs_on_the_given_executor():
    with ThreadPoolExecutor(1, "mine") as executor:
        assert set(stream_in_parallel(lambda _: threading.current_thread().name, [1, 2], executor)) == {
            "mine_0"
        }


@pytest.mark.parametrize("bad", [0, -1, 1.5, "many"])
def test_a_bad_thread_count_is_refused(bad):
    with pytest.raises(ArgumentError, match="at least 1"):
        set_threads(bad)
