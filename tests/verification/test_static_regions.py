"""What is fixed to the frame while the scene moves."""

import pytest
from pictures import textured

from whatwhere.verification.static_regions import static_bars, static_mask

SCENE, BAR = textured(1, 700, 700)[..., 1], textured(2, 400, 300)[..., 1]


def views(count=2):
    return [SCENE[70 * at : 70 * at + 300, 50 * at : 50 * at + 400].copy() for at in range(count)]


@pytest.mark.parametrize("count", [2, 4])
def test_bars_are_found_to_the_row_though_a_clock_changes(count):
    shots = views(count)
    for at, shot in enumerate(shots):
        shot[:40], shot[-25:] = BAR[:40], BAR[-25:]
        shot[5:15, 10:30] = 60 * at
    assert static_bars(shots) == (40, 25, 0, 0)
    assert static_bars([shot.T for shot in shots]) == (0, 0, 40, 25)
    assert static_mask(shots)[:40].all()


@pytest.mark.parametrize("count", [2, 4])
def test_an_overlay_is_masked_and_the_scene_is_not(count):
    shots = views(count)
    for shot in shots:
        shot[100:160, 200:300] = BAR[:60, :100]
    mask = static_mask(shots)
    assert mask[104:156, 204:296].mean() > 0.9
    mask[90:170, 190:310] = False
    assert mask.mean() < 0.1
    assert static_bars(shots) == (0, 0, 0, 0)


def test_nothing_is_static_unless_something_moves():
    for shots in [BAR, BAR], [BAR, BAR[1:]], [BAR]:
        assert static_mask(shots) is None
        assert static_bars(shots) == (0, 0, 0, 0)
