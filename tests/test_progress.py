import pytest

from whatwhere.progress import ProgressTracker


@pytest.mark.parametrize("steps", [1, 7, 48, 1000])
def test_each_step_is_reported_once_and_only_finishing_completes(steps):
    told = []
    tracker = ProgressTracker(lambda *both: told.append(both), steps)
    for _ in range(steps + 3):
        tracker.advance()
    assert told == [(done, steps + 1) for done in range(1, steps + 1)]
    tracker.finish()
    assert told[steps:] == [(steps + 1, steps + 1)]


def test_nested_parts_add_up_by_their_weights_and_never_go_back():
    told = []
    first, second = ProgressTracker(lambda done, total: told.append(done)).split(1, 4)
    first.update(1, 2)
    first.update(0.1)
    second.split(1, 1)[1].update(1)
    first.update(1)
    assert told == [10, 50, 60]
