"""The features that `align` takes by name. The command reads this without loading any of them."""

from typing import Literal, TypeAlias

FeatureName: TypeAlias = Literal["sift", "orb", "brisk", "freak", "brief", "surf", "gloh", "patches"]
