from dataclasses import replace

import numpy as np
import pytest
from cascade_files import WINDOW, current_xml, naive_margins, old_xml, random_stages
from pictures import textured

from whatwhere.detectors.cascade import scan as cascade_scanning
from whatwhere.detectors.cascade.scan import scan
from whatwhere.detectors.opencv_cascades import read_cascade
from whatwhere.errors import ArgumentError

GREY = textured(1, 75, 44)[..., 1].copy()
GREY[:20, :30] //= 16  # too flat for Haar features


@pytest.fixture
def read(tmp_path):
    def cascade_of(text):
        (tmp_path / "cascade.xml").write_text(text)
        return read_cascade(tmp_path / "cascade.xml").cascade

    return cascade_of


def naive_scan(margins, step, skips):
    found = []
    for y in range(0, margins.shape[1], step):
        x = 0
        while x < margins.shape[2]:
            if (margins[:, y, x] >= 0).all():
                found.append((x, y, margins[-1, y, x]))
            x += 2 * step if skips and margins[0, y, x] < 0 else step
    return np.reshape(found, (-1, 3))


@pytest.mark.parametrize("nodes", [1, 2, 5])
@pytest.mark.parametrize("kind", ["HAAR", "LBP", "old"])
def test_the_windows_and_margins_are_those_of_a_naive_scan(read, kind, nodes):
    stages = random_stages(nodes, "LBP" if kind == "LBP" else "HAAR", nodes)
    cascade = read(old_xml(stages) if kind == "old" else current_xml(stages, kind))
    margins = naive_margins(stages, GREY)
    for step, skips in (1, False), (1, True), (2, False), (2, True):
        expected = naive_scan(margins, step, skips)
        assert 0 < len(expected) < margins[0].size / step**2
        np.testing.assert_allclose(
            np.column_stack(scan(cascade, GREY, step, skips=skips)), expected, atol=1e-4
        )


@pytest.mark.parametrize("kind", ["HAAR", "LBP"])
def test_every_width_and_the_smallest_heights(read, kind):
    stages = random_stages(7, kind, stages=2)
    cascade, margins = read(current_xml(stages, kind)), naive_margins(stages, GREY[25:])
    for width in range(1, 76):
        height, step = WINDOW[1] - 1 + width % 5, 1 + width // 3 % 2
        inside = margins[:, : height - WINDOW[1] + 1, : max(0, width - WINDOW[0] + 1)]
        positions, _ = scan(cascade, GREY[25 : 25 + height, :width], step, skips=True)
        np.testing.assert_array_equal(positions, naive_scan(inside, step, True)[:, :2])


@pytest.mark.parametrize("step", [1, 2])
def test_bands_leave_no_seams(read, monkeypatch, step):
    cascade = read(current_xml(random_stages(3)))
    whole = np.column_stack(scan(cascade, GREY, step))
    monkeypatch.setattr(cascade_scanning, "_BAND_PIXELS", 1)
    np.testing.assert_array_equal(np.column_stack(scan(cascade, GREY, step)), whole)


def test_the_largest_window_does_not_overflow(read):
    cascade = read(current_xml(random_stages(0, stages=1)))
    lenient = replace(cascade, window=(256, 256), stage_thresholds=np.float32([-99]))
    pixels = np.full((256, 256), 255, np.uint8)
    pixels[100] = 200  # a deviation of 3
    assert len(scan(lenient, pixels)[0]) == 0
    pixels[100] = 0  # of 16
    assert len(scan(lenient, pixels)[0]) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"window": (WINDOW[0] - 4, WINDOW[1])},
        {"window": (300, 300)},
        {"following": np.zeros((12, 2), np.int32)},
        {"following": np.full((12, 2), 12, np.int32)},
        {"stage_ends": np.int32([3, 7, 13])},
        {"stage_ends": np.int32([7, 3, 12])},
        {"votes": np.zeros((12, 2))},
        {"votes": np.full((12, 2), 3e38, np.float32)},
        {"tests": None},
    ],
)
def test_a_cascade_refuses_what_the_kernels_could_not_run(read, change):
    cascade = read(current_xml(random_stages(0)))
    with pytest.raises(ValueError, match="expected that"):
        replace(cascade, **change)


@pytest.mark.parametrize(("pixels", "step"), [(GREY, 3), (GREY / 255, 1), (textured(0, 20, 20), 1)])
def test_other_pixels_and_steps_are_refused(read, pixels, step):
    with pytest.raises(ArgumentError):
        scan(read(current_xml(random_stages(0))), pixels, step)
