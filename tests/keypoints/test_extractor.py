import numpy as np
from pictures import textured

import whatwhere as ww
from whatwhere.keypoints.extractor import SIFT
from whatwhere.keypoints.view_synthesis import QueryImage


def test_another_extractor_is_given_the_doubled_picture_and_its_points_are_mapped_back():
    """SIFT behind a plain function has no shortcut, and must find its keypoints at the same places."""
    picture, mask, shapes = textured(1, 200, 150), np.indices((150, 200))[1] < 120, []

    def plain_sift(pixels, mask, max_features):
        shapes.append((pixels.shape, mask.shape))
        return SIFT(pixels, mask, max_features)

    direct, _ = QueryImage(picture, mask).coarse()
    wrapped, _ = QueryImage(picture, mask, extractor=plain_sift).coarse()
    assert shapes == [((299, 399), (299, 399))]
    assert 100 < wrapped.points[:, 0].max() < 120.5
    ours, theirs = ww.match(direct, wrapped).T
    assert len(ours) > 50
    assert np.median(np.hypot(*(direct.points[ours] - wrapped.points[theirs]).T)) < 0.25
    assert abs(np.median(direct.scales[ours] / wrapped.scales[theirs]) - 1) < 0.1
