"""Two whole pictures compared at a given matrix, and the guards that read such a comparison."""

import numpy as np
import pytest
from pictures import corners_of, project, textured

from whatwhere.image import load
from whatwhere.verification.overlap import GreyImage, overlap_of
from whatwhere.verification.repeats import is_ambiguous
from whatwhere.verification.symmetric_comparison import compare_pictures, refine_subpixel, verify_overlap
from whatwhere.verification.watermarks import may_be_watermark

SCENE = textured(1, 400, 240)


def shift(x, y=0):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def halves(scene):
    return GreyImage(load(scene[:, :320])), GreyImage(load(scene[:, 80:400]))


def test_pictures_agree_at_the_true_matrix_only_and_in_either_order():
    a, b = halves(SCENE)
    there, back = compare_pictures(a, b, shift(-80)), compare_pictures(b, a, shift(80))
    assert there.agreement > 0.95
    assert there.support == pytest.approx(back.support, rel=0.01)
    assert there.overlap.shares == pytest.approx((0.75, 0.75))
    assert compare_pictures(a, b, shift(-40, 30)).agreement < 0.2
    assert compare_pictures(a, b, shift(400)) is None


def test_a_pose_that_is_a_few_pixels_off_is_corrected():
    verified = verify_overlap(overlap_of(*halves(SCENE), shift(-77, 2)), "similarity")
    matrix, corners = refine_subpixel(verified, "similarity").matrix, corners_of(SCENE)
    np.testing.assert_allclose(project(matrix, corners), corners - (80, 0), atol=0.1)


@pytest.mark.parametrize(("turns", "is_watermark"), [(0, True), (2, False)])
def test_a_shared_part_may_be_a_watermark_only_if_it_is_upright(turns, is_watermark):
    a, b = textured(1, 320, 240), textured(2, 320, 240)
    b[:, :160] = a[:, :160]
    matrix = np.array([[-1, 0, 319], [0, -1, 239], [0, 0, 1.0]]) if turns else np.eye(3)
    comparison = compare_pictures(GreyImage(load(a)), GreyImage(load(np.rot90(b, turns))), matrix)
    assert comparison.agreement == pytest.approx(0.5, abs=0.1)
    assert may_be_watermark(comparison) == is_watermark


@pytest.mark.parametrize(("scene", "repeats"), [(np.tile(SCENE[:, :50], (1, 8, 1)), True), (SCENE, False)])
def test_a_pose_is_ambiguous_if_the_next_period_fits_too(scene, repeats):
    comparison, points = compare_pictures(*halves(scene), shift(-80)), np.array([[200.0, 120]])
    assert is_ambiguous(comparison, points, "translation", other_poses=[shift(-130)]) == repeats
    assert not is_ambiguous(comparison, points, "translation", other_poses=[shift(-84)])
