from dataclasses import replace

import numpy as np
import pytest
from clips import COVERS, corners_at, frame_with, two_covers
from scipy import ndimage

import whatwhere as ww
from whatwhere.recognition.conflicts import resolve_conflicts


def tracked(frames, **options):
    tracker = ww.Tracker(two_covers(), **options)
    return [tracker.update(frame) for frame in frames]


def names(tracks):
    return [(track.id, track.label) for track in tracks]


def test_follows_a_turning_object_that_gathers_speed():
    places = [(100 + 0.9 * step**2, 180 + 30 * np.sin(step / 3), step / 25) for step in range(22)]
    for (track,), where in zip(tracked(frame_with(("a", *where)) for where in places), places, strict=True):
        assert track.id == 1
        np.testing.assert_allclose(track.corners, corners_at(*where), atol=1.5)


def test_a_jump_keeps_the_identity_without_a_gap():
    answers = tracked(frame_with(("a", x, 180)) for x in (200, 202, 330, 332))
    assert list(map(names, answers)) == [[(1, "a")]] * 4


def test_twins_keep_their_identities_as_one_passes_over_the_other():
    steps = range(0, 400, 10)
    answers = tracked(frame_with(("a", 120 + step, 170), ("a", 520 - step, 185)) for step in steps)
    lanes = {(track.id, track.corners[:, 1].mean() > 177) for tracks in answers for track in tracks}
    assert len(lanes) == 2
    assert min(map(len, answers)) == 1
    assert len(answers[-1]) == 2


def test_an_object_keeps_its_identity_behind_another_and_never_becomes_it():
    xs = range(120, 520, 10)
    answers = tracked(frame_with(("a", x, 180), ("unknown", 320, 180)) for x in xs)
    assert answers[xs.index(320)] == []
    assert names(answers[-1]) == [(1, "a")]
    for x, tracks in zip(xs, answers, strict=True):
        assert all(np.abs(track.corners - corners_at(x, 180)).max() < 8 for track in tracks)


def test_a_track_ends_as_it_leaves_and_a_return_is_another():
    xs = [*range(520, 760, 20), *[560] * 9]
    answers = tracked(frame_with(("a", x, 180)) for x in xs)
    assert list(map(names, (answers[0], answers[11], answers[-1]))) == [[(1, "a")], [], [(2, "a")]]


def test_a_cut_to_another_object_in_the_same_place():
    answers = tracked(frame_with((label, 300, 180)) for label in ["a", "a", "b", "unknown"])
    assert list(map(names, answers)) == [[(1, "a")], [(1, "a")], [(2, "b")], []]


def test_a_long_absence_ends_a_track():
    tracker, shown = ww.Tracker(two_covers()), frame_with(("a", 300, 180))
    answers = [tracker.update(*step) for step in [(shown, 0), (frame_with(), 1), (shown, 5)]]
    assert list(map(names, answers)) == [[(1, "a")], [], [(2, "a")]]
    with pytest.raises(ww.ArgumentError, match="backwards"):
        tracker.update(shown, 4)


def test_a_removed_object_is_dropped():
    catalog = ww.Catalog()
    catalog.add(COVERS["a"], label="a")
    tracker, frame = ww.Tracker(catalog), frame_with(("a", 300, 180))
    assert tracker.update(frame, 0)
    catalog.remove("a")
    assert not tracker.update(frame, 0.5)


def test_threads_change_nothing():
    frames = [frame_with(("a", 150 + 4 * step, 120), ("b", 450, 200, step / 30)) for step in range(10)]
    answers = []
    for threads in 1, 3, None:
        ww.set_threads(threads)
        answers.append([track.to_json() for tracks in tracked(frames) for track in tracks])
    assert answers[0] == answers[1] == answers[2]


def test_tracks_have_poses():
    _, (track,) = tracked((frame_with(("a", x, 179.5)) for x in (316, 319.5)), camera=500, width=16)
    np.testing.assert_allclose(track.pose.translation, (0, 0, 50), atol=0.3)


@pytest.mark.parametrize(("mistake", "at_last"), [({"label": "b"}, (2, "b")), ({"score": 0.1}, (1, "a"))])
def test_one_search_that_sees_a_look_alike_in_a_blurred_frame_ends_no_track(monkeypatch, mistake, at_last):
    tracker, sharp = ww.Tracker(two_covers()), frame_with(("a", 300, 180))
    blurred = ndimage.uniform_filter1d(sharp, 11, axis=1)
    tracker.update(sharp, 0)
    monkeypatch.setattr(
        "whatwhere.video.tracker.resolve_conflicts",
        lambda query: [replace(each, **mistake) for each in resolve_conflicts(query)],
    )
    steps = (blurred, 1.5), (sharp, 1.55), (sharp, 1.8)
    assert [names(tracker.update(*step)) for step in steps] == [[(1, "a")], [(1, "a")], [at_last]]
