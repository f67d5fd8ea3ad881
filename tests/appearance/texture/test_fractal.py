import numpy as np
import pytest

from whatwhere.appearance.texture.fractal import fractal_dimension

Y, X = np.indices((512, 512))
DISC = np.hypot(X - 250, Y - 261) < 240


def brownian_surface(dimension):
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(512), np.fft.rfftfreq(512), indexing="ij"))
    frequency[0, 0] = np.inf
    noise = np.fft.rfft2(np.random.default_rng(0).normal(size=(512, 512)))
    heights = np.fft.irfft2(noise * frequency ** (dimension - 4))
    return (heights - heights.min()) / np.ptp(heights)


@pytest.mark.parametrize(
    ("shape", "of", "dimension", "tolerance"),
    [
        ((X & Y) == 0, "silhouette", np.log2(3), 1e-5),  # Sierpinski's triangle
        (X == 77, "silhouette", 1, 1e-5),
        (X >= 0, "silhouette", 2, 1e-5),
        ((X == 5) & (Y == 9), "silhouette", 0, 1e-5),
        (X < 256, "outline", 1, 1e-5),
        (DISC, "outline", 1, 0.05),
        ((X + Y) / 1022, "surface", 2, 0.02),
    ],
)
def test_shapes_of_known_dimension(shape, of, dimension, tolerance):
    assert fractal_dimension(shape, of) == pytest.approx([dimension], abs=tolerance)


@pytest.mark.parametrize("dimension", [2.3, 2.5, 2.7])
def test_brownian_surfaces(dimension):
    surface = brownian_surface(dimension)
    found = fractal_dimension(surface)
    assert found == pytest.approx([dimension], abs=0.2)
    assert found > fractal_dimension(brownian_surface(dimension - 0.1)) + 0.03
    assert fractal_dimension(surface[:301, :403].T) == fractal_dimension(surface[:301, :403])
    assert fractal_dimension(surface / 2) == pytest.approx(found, abs=0.01)
    assert fractal_dimension(surface, mask=DISC) == pytest.approx(found, abs=0.03)
