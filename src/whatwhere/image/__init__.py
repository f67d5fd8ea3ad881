"""Pictures: finding, loading, resampling and drawing them."""

import lazy_loader

from whatwhere.image.io.files import ImagePath, list_images
from whatwhere.image.io.loading import load, load_mask, load_masked
from whatwhere.image.picture import ImageLike, Picture, name_of

# These load on first use, so that a query imports no fonts.
__getattr__, *_ = lazy_loader.attach(__name__, ["colour_spaces", "drawing"])

__all__ = ["ImageLike", "ImagePath", "Picture", "list_images", "load", "load_mask", "load_masked", "name_of"]
