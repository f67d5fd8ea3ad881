"""Registration: one picture laid exactly onto another, and the two shown together."""

from dataclasses import dataclass, field
from functools import cached_property

from PIL import Image, ImageChops

from whatwhere.alignment.align import Alignment, alignment_fields
from whatwhere.alignment.colour_warp import resampled
from whatwhere.alignment.ecc import refined_on_intensities
from whatwhere.alignment.inputs import Describer
from whatwhere.alignment.search import PairSearch, Solution
from whatwhere.image import ImageLike, load


@dataclass(frozen=True, eq=False)
class Registration(Alignment):
    """An `Alignment` that draws its pictures, in colour, and in the frame and at the full size of b.

    They are read again for the first drawing, and must not change before it.
    """

    _image_a: ImageLike = field(repr=False)
    _image_b: ImageLike = field(repr=False)
    _size_b: tuple[int, int] = field(repr=False)

    _needs_sources = False

    def warped(self) -> Image.Image:
        """Picture a as RGBA. Where it does not reach, it is black and transparent."""
        return self._warped.copy()

    def overlay(self) -> Image.Image:
        """The mean of both pictures as RGB, and b alone where a does not reach."""
        canvas = self._read_b()
        canvas.paste(self._warped, mask=self._warped.getchannel("A").point(lambda alpha: (alpha + 1) // 2))
        return canvas

    def difference(self) -> Image.Image:
        """The absolute difference in each channel as RGB, and black where a does not reach."""
        canvas, a = Image.new("RGB", self._size_b), self._warped
        canvas.paste(ImageChops.difference(a.convert("RGB"), self._read_b()), mask=a)
        return canvas

    def _picture(self, *_: ImageLike) -> Image.Image:
        return self.overlay()

    @cached_property
    def _warped(self) -> Image.Image:
        return resampled(load(self._image_a, colour=True, share=True), self.matrix, self._size_b)

    def _read_b(self) -> Image.Image:
        return Image.fromarray(load(self._image_b, colour=True, share=True).pixels)


def register(
    image_a: ImageLike,
    image_b: ImageLike,
    *,
    model: str = "projective",
    features: str | Describer = "sift",
    mask_a: ImageLike | None = None,
    mask_b: ImageLike | None = None,
) -> Registration | None:
    """Lay one picture onto another to a small fraction of a pixel.

    This is `align`, with the same arguments, followed by a refinement on the grey values. That tolerates
    changes of exposure and light, and parts that are hidden or have moved. Pictures from different sensors
    share no grey values, and keep the matrix of `align`.

    Returns
    -------
    Registration or None
        None where `align` gives None.

    Examples
    --------
    >>> register("examples/objects/cat.jpg", "examples/photo.jpg").warped().mode
    'RGBA'
    """
    found = PairSearch.of(image_a, image_b, model, features, mask_a, mask_b).run()
    if not isinstance(found, Solution):
        return None
    if found.shares_greys:
        found = found._replace(overlap=refined_on_intensities(found.overlap, model))
    return Registration(*alignment_fields(found), image_a, image_b, found.overlap.b.size)
