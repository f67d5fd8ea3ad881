"""Photos of other things, for sets in which every picture shows the object.

scikit-image installs them. Its documentation gives each as CC0, or free of known copyright restrictions.
"""

from importlib import resources

import numpy as np

from whatwhere.detectors.training.images import TrainingImage
from whatwhere.image import load

_NAMES = (
    "astronaut.png brick.png camera.png chelsea.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg ihc.png rocket.jpg text.png"
)
_MAX_SIDE = 512  # pixels


def stock_photos(colour: bool, quarter_turns: int = 0) -> list[TrainingImage]:
    """They have no boxes, though upright, one or two may show a class such as "face" or "cat"."""
    folder = resources.files("skimage") / "data"
    pictures = (
        load((folder / name).read_bytes(), colour=colour, max_side=_MAX_SIDE) for name in _NAMES.split()
    )
    return [TrainingImage((np.rot90(each.pixels, quarter_turns).copy(),), is_stock=True) for each in pictures]
