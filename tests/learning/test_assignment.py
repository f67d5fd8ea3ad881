import numpy as np
import pytest

import whatwhere as ww
from whatwhere.learning.assignment import Codes


def test_a_word_beyond_the_codebook_is_refused_before_it_is_written():
    with pytest.raises(ww.ArgumentError, match="overflow"):
        Codes.hard(np.int32([0, 3])).sums(np.ones((2, 8)), 3)
