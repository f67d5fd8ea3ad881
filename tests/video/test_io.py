import json
import sys
import wave

import numpy as np
import pytest
from clips import COVERS, corners_at, frame_with, two_covers, write_clip
from PIL import Image

import whatwhere as ww
from whatwhere.cli.app import run
from whatwhere.video.io import read_frames

pytest.importorskip("av")

MILLISECONDS = [0, 40, 400, 420, 500, 900, 940]


def clip(path, degrees=0):
    frames = [frame_with(("a", 200 + 3 * step, 120)) if 2 <= step <= 4 else frame_with() for step in range(7)]
    return write_clip(path, frames, MILLISECONDS, degrees)


@pytest.mark.parametrize(("name", "degrees"), [("c.mkv", 0), ("c.mp4", 90), ("c.mov", -90)])
def test_times_and_places_are_those_that_a_player_shows(tmp_path, name, degrees):
    (appearance,) = ww.track_video(two_covers(), clip(tmp_path / name, degrees))
    assert (appearance.label, appearance.start, appearance.end) == ("a", 0.4, 0.5)
    np.testing.assert_allclose(appearance.sightings[0].track.corners, corners_at(206, 120), atol=2)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_each_display_matrix_is_applied(tmp_path, quarters, mirrored):
    """In a track's header (ISO 14496-12), the matrix shows (x, y) at (a x + c y, b x + d y)."""
    path = write_clip(tmp_path / "clip.mp4", [frame_with(("a", 200, 120))], [0])
    (stored,) = (frame.pixels for frame in read_frames(path))
    matrix = np.linalg.matrix_power([[0, 1], [-1, 0]], quarters) * [-1 if mirrored else 1, 1]
    before, name, after = path.read_bytes().rpartition(b"tkhd")
    entries = np.pad(matrix << 16, [(0, 0), (0, 1)]).astype(">i4").tobytes()
    path.write_bytes(before + name + after[:40] + entries + after[64:])

    places = np.dstack(np.indices(stored.shape[:2])[::-1]) @ matrix
    x, y = np.moveaxis(places - places.min(axis=(0, 1)), 2, 0)
    expected = np.empty((y.max() + 1, x.max() + 1, 3), np.uint8)
    expected[y, x] = stored
    (shown,) = read_frames(path)
    np.testing.assert_array_equal(shown.pixels, expected)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_side_data_that_pyav_cannot_name_leaves_the_rotation(tmp_path, degrees, monkeypatch):
    path = write_clip(tmp_path / "clip.mp4", [frame_with(("a", 200, 120))], [0], degrees)
    (expected,) = read_frames(path)
    sidedata = sys.modules["av.sidedata.sidedata"]
    monkeypatch.setattr(sidedata, "SideDataContainer", lambda frame: int("an unknown type"))
    (shown,) = read_frames(path)
    np.testing.assert_array_equal(shown.pixels, expected.pixels)


def test_an_appearance_begins_before_the_search_that_finds_it(tmp_path):
    frames = [frame_with(("a", 200 + 2 * step, 120)) if step >= 3 else frame_with() for step in range(10)]
    (appearance,) = ww.track_video(two_covers(), write_clip(tmp_path / "clip.mp4", frames, range(0, 400, 40)))
    assert [sighting.frame for sighting in appearance.sightings] == list(range(3, 10))


def test_the_drawing_keeps_the_times(tmp_path):
    ww.track_video(two_covers(), clip(tmp_path / "clip.mp4", 90), draw=tmp_path / "drawn.mp4")
    frames = list(read_frames(tmp_path / "drawn.mp4"))
    assert [round(1000 * frame.time) for frame in frames] == MILLISECONDS
    red, green, _ = frames[2].pixels[180, 206].tolist()
    assert green > red + 60


def test_the_drawing_never_replaces_the_video(tmp_path):
    with pytest.raises(ww.ArgumentError, match="would replace"):
        ww.track_video(two_covers(), clip(tmp_path / "clip.mp4"), draw=tmp_path / "clip.mp4")


def test_an_interruption_leaves_no_drawing(tmp_path):
    def interrupt(done, total):
        if done == total - 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ww.track_video(
            two_covers(), clip(tmp_path / "clip.mp4"), draw=tmp_path / "out.mp4", progress=interrupt
        )
    assert [file.name for file in tmp_path.iterdir()] == ["clip.mp4"]


def test_tags_need_not_be_utf_8(tmp_path):
    path = clip(tmp_path / "clip.mp4")
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(read_frames(path))) == len(MILLISECONDS)


def test_bad_files_are_named(tmp_path):
    with wave.open(str(tmp_path / "sound.avi"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    (tmp_path / "cut.mp4").write_bytes(clip(tmp_path / "clip.mp4").read_bytes()[:5000])
    for name, cause in (
        ("sound.avi", "there is no video"),
        ("cut.mp4", "damaged"),
        ("gone.mp4", "No such file"),
    ):
        with pytest.raises(ww.ImageError, match=f"{name}: {cause}"):
            ww.track_video(two_covers(), tmp_path / name, draw=tmp_path / "out.mp4")
    assert not list(tmp_path.glob("out*"))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ww.WhatwhereError, match=r"pip install 'whatwhere\[video\]'"):
        ww.track_video(two_covers(), "clip.mp4")


def test_command_takes_videos_among_photos(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(COVERS["a"]).save("a.png")
    original = clip(tmp_path / "clip.mp4").read_bytes()
    for _ in range(2):  # The second drawing replaces the first.
        assert run(["find", "a.png", "gone.mp4", "clip.mp4", "a.png", "--json", "--draw", "."]) == 1
        gone, video, photo = map(json.loads, capsys.readouterr().out.splitlines())
        assert ("error" in gone, len(photo["detections"]), video["drawing"]) == (True, 1, "clip-2.mp4")
        assert [each["frame"] for each in video["appearances"][0]["sightings"]] == [2, 3, 4]
    assert (tmp_path / "clip.mp4").read_bytes() == original
    assert run(["find", "a.png", "clip.mp4"]) == 0
    assert "0:00.40  0:00.50" in capsys.readouterr().out
