import numpy as np
import pytest
from PIL import Image

from whatwhere.image.filters.edges import Edgels
from whatwhere.outlines.edge_linking import chains_of

MIDDLE, RADIUS = 40.3 + 35.6j, 25


def disc(inside, outside):
    rows, columns = np.indices((71, 83))
    alpha = (RADIUS + 0.5 - abs(columns + 1j * rows - MIDDLE)).clip(0, 1)[..., None]
    return Image.fromarray(np.rint(alpha * inside + (1 - alpha) * outside).astype(np.uint8))


@pytest.mark.parametrize(
    "colours", [((0, 0, 0), (255, 255, 255)), ((200, 60, 100), (60, 131, 100))], ids=["grey", "hue"]
)
def test_a_disc_gives_one_closed_curve_on_its_circle(colours):
    edgels = Edgels(disc(*colours), 5)
    spokes = edgels.points - MIDDLE
    assert abs(abs(spokes) - RADIUS).max() < 0.15
    assert abs((edgels.normals * spokes.conj()).imag / RADIUS).max() < 0.06
    chains = chains_of(edgels, 5)
    assert chains.laps.tolist() == [2]
    steps = np.angle(spokes[chains.members[1:]] / spokes[chains.members[:-1]])
    assert abs(steps.sum()) == pytest.approx(4 * np.pi, abs=0.1) and abs(steps).max() < 0.1


def test_a_mask_opens_the_curve():
    edgels = Edgels(disc((0, 0, 0), (255, 0, 0)), 5, np.indices((71, 83))[1] < 50)
    assert edgels.points.real.max() < 50 and chains_of(edgels, 5).laps.tolist() == [1]


@pytest.mark.parametrize("size", [(1, 1), (64, 1), (16, 16), (37, 17)])
def test_noise_of_any_size_gives_chains_of_distinct_neighbours(size):
    edgels = Edgels(Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)), 1)
    members, *bounds = chains_of(edgels, 1)
    curves = [
        members[start : start + (stop - start) // laps] for start, stop, laps in zip(*bounds, strict=True)
    ]
    assert sorted(member for curve in curves for member in curve) == list(range(len(edgels.table)))
    assert all(abs(np.diff(edgels.points[curve])).max(initial=0) < 6 for curve in curves)
