from pathlib import Path

import pytest
from PIL import Image
from stereo_scenes import motorcycle

pytest.importorskip("poselib")


def test_a_pair_gives_its_pose_points_and_drawings(command):
    for name, picture in zip("lr", motorcycle(), strict=False):
        Image.fromarray(picture).reduce(2).save(f"{name}.bmp")
    (record,) = command("stereo l.bmp r.bmp --camera 497 --json --draw out").records
    assert record["translation"] == pytest.approx([-1, 0, 0], abs=0.1)
    assert len(record["points"]) == len(record["matches"]) == record["inliers"]
    assert [Path(name).name for name in record["drawings"]] == [
        f"l-r.{n}.jpg" for n in ("lines", "left", "right")
    ]
    assert "turned by" in command("stereo l.bmp r.bmp --camera 497").out


def test_pairs_without_depth_are_named(command):
    assert "flat or rotation" in command("stereo covers/01.png photos/a.png --draw out").out
    assert command("stereo covers/01.png covers/02.png --json").records == [{"kind": None, "inliers": 0}]


@pytest.mark.parametrize(("camera", "status"), [("wide", 2), ("1,2", 2), ("exif", 1)])
def test_an_unusable_camera_is_one_line(command, camera, status):
    result = command(f"stereo covers/01.png photos/a.png --camera {camera}")
    assert (result.status, len(result.errors)) == (status, 1)
