import pytest
from pictures import textured

import whatwhere as ww
from whatwhere.verification.mirrors import mirrored_matches


@pytest.mark.parametrize("extract", [ww.features.sift, ww.features.orb])
def test_only_a_mirror_image_matches_once_it_is_flipped(extract):
    picture = textured(1, 400, 300)
    own = extract(picture, 300)

    def count(other):
        return mirrored_matches(own, extract(other[:, ::-1], 300))

    assert count(picture[20:, ::-1]) > 100
    assert max(count(picture), count(textured(2, 400, 300))) < 10
    assert count(picture * 0) == 0
