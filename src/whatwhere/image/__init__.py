"""Pictures: finding, loading, resampling and drawing them."""

from whatwhere.image.io.files import ImagePath, list_images
from whatwhere.image.io.loading import load, load_mask, load_masked
from whatwhere.image.picture import ImageLike, Picture, name_of

__all__ = ["ImageLike", "ImagePath", "Picture", "list_images", "load", "load_mask", "load_masked", "name_of"]
