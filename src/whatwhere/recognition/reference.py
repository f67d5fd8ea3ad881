"""One view of an object: what a catalog keeps of it, and what recognition derives from that."""

import io
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.errors import ImageError
from whatwhere.geometry import outline, transform_points
from whatwhere.image import ImageLike, Picture, load, load_mask, name_of
from whatwhere.image.filters.foreground import SegmentedObject, has_uniform_background, segment_foreground
from whatwhere.image.io.decoding import stored_size
from whatwhere.image.resample.mipmap import Mipmap, channels_of
from whatwhere.keypoints.describe.sift import best_features
from whatwhere.keypoints.detect.scale_space import ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.lazy import cached_property
from whatwhere.recognition.object_outline import outline_of
from whatwhere.verification.reference_template import ReferenceTemplate

if TYPE_CHECKING:
    from whatwhere.outlines.model import ShapeModel

#: Raise this whenever `Reference.features` changes. Catalogs then index their pictures again.
DESCRIPTION_VERSION = 1
#: Raise this whenever `Reference.shape` changes. Catalogs then overlook the models that they have stored.
OUTLINE_VERSION = 1

WORKING_SIDE = 640
MAX_FEATURES = 1000
_TEMPLATE_SIDE = 250  # the least at which the picture is decoded for verification, in pixels
_COLOUR_SIDE = 100
_MIN_FEATURES = 10
# A picture with fewer keypoints than this, and none finer than this scale, is all blur.
_MIN_BLURRED_FEATURES = 60
_BLUR_SCALE = 6
_MIN_EXTREMA_WITHOUT_DOUBLING = 500
# With fewer features than the first of a pair, a picture that is as smooth as the second is textureless.
_SMOOTHNESS = (40, 0.7), (100, 0.8), (500, 0.95)
# What an outline needs.
_MIN_CONTRAST = 24  # grey levels
_MIN_EXTENT = 20  # pixels
_MIN_SHARPNESS = 0.11
_MIN_TURNING = 0.2  # full turns
_MIN_SIDE = 8  # pixels
_MIN_SOLIDITY = 0.95
_MIN_PART_AREA = 30  # pixels
_EXTREME_PERCENTILES = 0.5, 99.5  # Noise and specks lie beyond these.
_TOO_LITTLE = "it is blank, faint, blurred or tiny"


class StoredPicture(NamedTuple):
    """A view at working size, from which all else can be rebuilt."""

    jpeg: bytes
    mask: bytes | None  # a 1-bit PNG of the same size, white on the object
    size: tuple[int, int]  # of the original


class Reference:
    """A stored picture, and what is derived from it as it is first needed, in its pixels."""

    def __init__(self, stored: StoredPicture) -> None:
        self.stored = stored
        #: Whether it is to be found by its outline. `prepare` decides that once, and the catalog records it.
        self.is_textureless = False

    @cached_property
    def features(self) -> Features:
        picture = self._load()
        space = ScaleSpace(picture.pixels)
        if len(space.extrema) < _MIN_EXTREMA_WITHOUT_DOUBLING:
            space.double()
        return best_features(space, MAX_FEATURES, picture.mask)

    @cached_property
    def template(self) -> ReferenceTemplate:
        return ReferenceTemplate(self._load(_TEMPLATE_SIDE))

    @cached_property
    def detailed_template(self) -> ReferenceTemplate:
        """The template in all the stored detail, for fine print."""
        return ReferenceTemplate(self._load())

    @cached_property
    def colours(self) -> list[Mipmap]:
        """Red, green and blue."""
        return channels_of(load(self.stored.jpeg, colour=True, min_side=_COLOUR_SIDE, max_side=WORKING_SIDE))

    @cached_property
    def outline(self) -> NDArray[np.float64]:
        """The (N, 2) polygon around the object, clockwise."""
        if (silhouette := self.template.silhouette) is None:
            return outline(np.eye(3), self.size)
        return transform_points(silhouette[1], outline_of(silhouette[0]))

    @cached_property
    def shape_outline(self) -> NDArray[np.float64]:
        """The same for a textureless view, which stands out by its colour."""
        return outline_of(self.figure.mask())

    @cached_property
    def parts(self) -> int:
        """Into how many regions a textureless view's outlines divide it."""
        from whatwhere.appearance.shape.connected_components import regions_of

        mask = self.figure.mask()
        return sum(len(regions_of(each, _MIN_PART_AREA)[1]) for each in (~mask, mask))

    @cached_property
    def is_framed(self) -> bool:
        """Whether a textureless view's marks lie within one convex border, as on a card or a road sign."""
        from scipy.ndimage import binary_fill_holes
        from scipy.spatial import ConvexHull

        filled = binary_fill_holes(self.figure.mask())
        ends = np.argwhere(np.diff(filled, prepend=False, append=False))
        return bool(filled.sum() > _MIN_SOLIDITY * ConvexHull(ends, qhull_options="QJ").volume)

    @property
    def figure(self) -> SegmentedObject:
        """Of a textureless view only."""
        return segment_foreground(self._load(colour=True))

    @cached_property
    def shape(self) -> "ShapeModel":
        """Of a textureless view only."""
        from whatwhere.outlines.model import ShapeModel  # Other catalogs never load it.

        return ShapeModel.of(self.figure)

    @cached_property
    def size(self) -> tuple[int, int]:
        return stored_size(self.stored.jpeg)

    @property
    def from_original(self) -> NDArray[np.float64]:
        """Maps pixels of the original to the stored picture."""
        x, y = np.divide(self.size, self.stored.size)
        return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])

    def _load(self, min_side: int = WORKING_SIDE, colour: bool = False) -> Picture:
        picture = load(self.stored.jpeg, colour=colour, min_side=min_side, max_side=WORKING_SIDE)
        return (
            picture
            if self.stored.mask is None
            else replace(picture, mask=load_mask(self.stored.mask, picture))
        )


def prepare(
    image: ImageLike, mask: ImageLike | None = None, name: str | None = None, *, neural: bool = False
) -> Reference:
    """Make a reference of a picture, or raise `ImageError` if it could never be recognised.

    It is described from its stored form, so that describing it again later gives the same. With `neural`, it
    needs neither keypoints nor an outline.
    """
    picture = load(image, colour=True, max_side=WORKING_SIDE)
    picture = picture if mask is None else replace(picture, mask=load_mask(mask, picture))
    reference = Reference(_compress(picture))
    obstacle = _obstacle_to_outline(reference, picture)
    reference.is_textureless = obstacle is None
    lack = obstacle and obstacle_to_keypoints(reference.features, obstacle)
    if lack and (not neural or _is_blank(picture)):
        raise ImageError(f"{name or name_of(image)}: too little detail to be recognised{lack}")
    return reference


def unchecked_reference(image: ImageLike) -> Reference:
    """Any picture as a catalog would store it."""
    return Reference(_compress(load(image, colour=True, max_side=WORKING_SIDE)))


def obstacle_to_keypoints(features: Features, cause: str = _TOO_LITTLE) -> str | None:
    """Why these keypoints cannot find an object, if so, as the end of a refusal."""
    if len(features) < _MIN_FEATURES:
        return f" ({len(features)} keypoints, and {_MIN_FEATURES} are needed): {cause}"
    if len(features) < _MIN_BLURRED_FEATURES and features.scales.min() > _BLUR_SCALE:
        return ": it is all blurred"
    return None


def _is_blank(picture: Picture) -> bool:
    """Whether the box around the object is tiny, or shows the networks nothing but one colour."""
    pixels = picture.pixels
    if picture.mask is not None:
        pixels = pixels[picture.mask.any(axis=1)][:, picture.mask.any(axis=0)]
    if min(pixels.shape[:2]) < _MIN_EXTENT:
        return True
    darkest, brightest = np.percentile(pixels, _EXTREME_PERCENTILES, axis=(0, 1))
    return bool(np.max(brightest - darkest) < _MIN_CONTRAST)


def _obstacle_to_outline(reference: Reference, picture: Picture) -> str | None:
    """Why it cannot be found by its outline, if so. The cheap tests, which texture fails, come first."""
    least = next((share for count, share in _SMOOTHNESS if len(reference.features) < count), None)
    if least is None or min(picture.pixels.shape[:2]) < _MIN_SIDE or not has_uniform_background(picture):
        return _TOO_LITTLE
    figure = segment_foreground(picture)
    if figure.smoothness < least or figure.contrast < _MIN_CONTRAST or figure.extent < _MIN_EXTENT:
        return _TOO_LITTLE
    if not reference.shape.templates or reference.shape.sharpness < _MIN_SHARPNESS:
        return _TOO_LITTLE
    if reference.shape.turning < _MIN_TURNING:
        return "its outline has no corner or tight bend, so it could not be told from chance"
    return None


def _compress(picture: Picture) -> StoredPicture:
    jpeg, mask = _encode(picture.pixels, format="JPEG", quality=85), picture.mask
    return StoredPicture(jpeg, None if mask is None else _encode(mask, format="PNG"), picture.size)


def _encode(pixels: NDArray, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, **options)
    return file.getvalue()
