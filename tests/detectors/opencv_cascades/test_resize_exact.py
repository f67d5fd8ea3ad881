import cv2
import numpy as np

from whatwhere.detectors.opencv_cascades.resize_exact import resize_bilinear


def test_it_equals_opencv_bit_for_bit():
    random = np.random.default_rng(0)
    for _ in range(200):
        rows, columns, width, height = np.rint(120 ** random.random(4)).astype(int).tolist()
        pixels = random.integers(0, 256, (rows, 2 * columns), np.uint8)[:, ::2]
        expected = cv2.resize(pixels.copy(), (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
        np.testing.assert_array_equal(resize_bilinear(pixels, (width, height)), expected)
