"""A template as the user gave it: what is correlated, in which channels, and the colours that it must have.

A *glyph* is one colour on a transparent ground, as icon sets ship them. All that it says lies in its alpha.
So the alpha is correlated, darker or lighter than the ground, and the match is then compared with the glyph's
colour laid on that ground.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.templates.colour import colour_scores, reduced
from whatwhere.appearance.templates.correlation import MAX_SIDE, MIN_DEVIATION, CorrelationTemplate
from whatwhere.errors import ImageError
from whatwhere.image import ImageLike, Picture, load, load_mask, name_of
from whatwhere.image.io.stored import load_rgba

_MAX_GLYPH_DEVIATION = 4.0  # grey levels
_GLYPH_MARGIN = 0.08  # of its long side: the ground around a glyph that must be plain
_SOLID = 0.9  # of the highest alpha
_MIN_GREY_SHARE = 0.1  # of the liveliest channel's variance, for grey to be worth searching


class Glyph(NamedTuple):
    """The colour and the opacity of a glyph's solid parts."""

    colour: NDArray[np.float64]
    opacity: float


@dataclass(frozen=True, eq=False)
class Template:
    """A loaded template.

    Attributes
    ----------
    plane : Picture
        What is correlated: grey, one channel, or a glyph's alpha.
    channels : tuple of int or None
        The channels of the picture in which it is sought. None stands for grey.
    colours : Picture or None
        In RGB, if colour counts and it is no glyph.
    """

    plane: Picture
    channels: tuple[int | None, ...]
    colours: Picture | None = None
    glyph: Glyph | None = None

    def colour_scores(self, matches: NDArray, posed: Picture, normalised: bool) -> NDArray[np.float64]:
        """Of (N, M, 3) `reduced` matches. `posed` is `colours`, or a glyph's `plane`, as it was sought."""
        counted = (
            np.ones(matches.shape[1], bool)
            if posed.mask is None
            else reduced(posed.mask * np.uint8(255))[:, 0] > 240
        )
        if np.count_nonzero(counted) < 2:  # The template is too thin to be reduced.
            return np.ones(len(matches))
        found, expected = matches[:, counted].astype(float), reduced(posed.pixels)[counted].astype(float)
        if self.glyph is None:
            return colour_scores(found, expected, normalised)
        alpha = expected / 255
        ground = np.linalg.pinv(np.hstack([1 - alpha, alpha]))[0] @ found
        expected = ground[:, None] + alpha * self.glyph.opacity * (self.glyph.colour - ground[:, None])
        found_centred, centred = (each - each.mean(axis=1, keepdims=True) for each in (found, expected))
        energy, products = ((centred * each).sum(axis=(1, 2)) for each in (centred, found_centred))
        tones = (
            products > 0
            if normalised
            else 1 - np.square(found - expected).sum(axis=(1, 2)) / (2 * energy + 1)
        )
        return np.minimum(colour_scores(found, expected, normalised), tones)


def load_template(image: ImageLike, picture: Picture, mask: ImageLike | None) -> Template:
    """From `image`, loaded as `picture`: in RGB if colour counts, and else in grey."""
    if max(picture.pixels.shape) > MAX_SIDE:
        raise ImageError(f"{name_of(image)}: a template's sides may be {MAX_SIDE:,} pixels at most")
    in_colour = picture.pixels.ndim == 3
    if picture.mask is not None:
        rgba = load_rgba(image)
        solid = rgba[..., 3] >= _SOLID * rgba[..., 3].max()
        if rgba[..., 3].any() and rgba[solid, :3].std(axis=0).max() < _MAX_GLYPH_DEVIATION:
            glyph = Glyph(rgba[solid, :3].mean(axis=0), rgba[..., 3].max() / 255)
            allowed = None if mask is None else load_mask(mask, replace(picture, mask=None))
            shape = _shape(replace(picture, mask=allowed), rgba[..., 3])
            return Template(shape, (0, 1, 2) if in_colour else (None,), glyph=glyph)
        if 2 * np.count_nonzero(solid) > np.count_nonzero(
            picture.mask
        ):  # A soft edge takes the ground's colour.
            picture = replace(picture, mask=solid)
    if mask is not None:
        picture = replace(picture, mask=load_mask(mask, picture))
    if not in_colour:
        return Template(picture, (None,))
    planes = [load(picture), *(replace(picture, pixels=picture.pixels[..., at].copy()) for at in range(3))]
    grey, *energies = (CorrelationTemplate(plane.pixels, plane.mask).energy for plane in planes)
    if grey >= _MIN_GREY_SHARE * max(energies):
        return Template(planes[0], (None,), picture)
    channel = energies.index(max(energies))
    return Template(planes[1 + channel], (channel,), picture)


def prepared(image: ImageLike, plane: Picture) -> CorrelationTemplate:
    """The `plane` of the template `image`, ready for correlation. A flat one is refused."""
    template = CorrelationTemplate(plane.pixels, plane.mask)
    if template.is_flat:
        advice = "" if plane.mask is None else " within its mask; let that take in some of its background"
        raise ImageError(
            f"{name_of(image)}: the template is flat, varying by under {MIN_DEVIATION:g} grey level{advice}"
        )
    return template


def _shape(picture: Picture, alpha: NDArray[np.uint8]) -> Picture:
    """A glyph's alpha at full contrast, with a narrow margin. What lies further out may be anything."""
    rows, columns = (np.flatnonzero(alpha.any(axis=axis)) for axis in (1, 0))
    margin = 2 + round(_GLYPH_MARGIN * max(np.ptp(rows), np.ptp(columns)))
    top, left = max(rows[0] - margin, 0), max(columns[0] - margin, 0)
    part = np.s_[top : rows[-1] + margin + 1, left : columns[-1] + margin + 1]
    return Picture(
        np.rint(alpha[part] * (255 / alpha.max())).astype(np.uint8),
        None if picture.mask is None else picture.mask[part],
        picture.size,
        picture.to_original @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]]),
    )
