"""A pretrained network. PyTorch does the work, on a picture of one size, so there is no peer."""

from harness.rows import Skip

import whatwhere as ww
from features.contests import Contest


def _pretrained(rgb):
    try:
        return ww.features.pretrained(rgb)
    except ww.WhatwhereError as error:
        raise Skip(str(error).rstrip(".")) from error


CONTESTS = [Contest("pretrained", _pretrained, {}, "colour")]
