"""Made-up objects and photos of them, with known truth.

Everything is drawn here or cut from the public-domain and CC0 photos that scikit-image ships, so what is
fitted to it may be shipped, and it shares no picture with the sets that figures are reported on.
"""

import string
from functools import cache

import cv2
import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

# Objects and backgrounds come from different photos, so that a background never shows an object.
OBJECT_PHOTOS = "astronaut", "camera", "chelsea", "coffee", "rocket", "retina", "immunohistochemistry", "moon"
BACKGROUND_PHOTOS = "brick", "grass", "gravel", "coins", "text", "hubble_deep_field", "clock", "cell"


@cache
def sample_photo(name):
    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")


def _colour(random):
    return tuple((random.integers(0, 256) + random.integers(-70, 70, 3)).clip(0, 255).tolist())


def cutting(random, names, size):
    """Part of a photo, swirled so that two cuttings of one photo are different pictures."""
    photo = sample_photo(random.choice(names))
    side = min(photo.size) * random.uniform(0.4, 1)
    x, y = random.uniform(0, np.subtract(photo.size, side))
    pixels = np.asarray(photo.resize(size, Image.Resampling.BICUBIC, box=(x, y, x + side, y + side)))
    swirl = cv2.resize(random.normal(0, 0.1 * min(size), (6, 6, 2)), size, interpolation=cv2.INTER_CUBIC)
    return Image.fromarray(_displaced(pixels, swirl))


def _displaced(pixels, shifts):
    places = np.indices(pixels.shape[:2])[::-1].transpose(1, 2, 0) + shifts
    return cv2.remap(pixels, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _write(random, canvas, place, height, lines=1):
    letters = list(random.choice([string.ascii_uppercase, string.ascii_lowercase]) + "eaot    ")
    text = "\n".join("".join(random.choice(letters, random.integers(6, 40))) for _ in range(lines))
    font, bold = ImageFont.load_default(max(int(height), 6)), int(random.integers(0, 1 + height // 20))
    ImageDraw.Draw(canvas).text(tuple(place), text, _colour(random), font, stroke_width=bold)


def _scatter(random, canvas, count, radius):
    draw = ImageDraw.Draw(canvas)
    for _ in range(count):
        centre, reach = random.uniform(0, canvas.size), radius * random.uniform(0.15, 1, 2) ** 1.5
        box = [*(centre - reach), *(centre + reach)]
        if (shape := random.integers(3)) == 0:
            draw.polygon((centre + random.normal(0, reach, (5, 2))).ravel().tolist(), _colour(random))
        else:
            (draw.ellipse if shape == 1 else draw.rectangle)(box, _colour(random))


def _facades(random, canvas):
    draw = ImageDraw.Draw(canvas)
    for left in np.sort(random.uniform(-0.2, 0.9, 4)) * canvas.width:
        top, glass = random.uniform(-0.2, 0.4) * canvas.height, np.array(_colour(random))
        draw.rectangle([left, top, canvas.width, canvas.height], _colour(random))
        pitch = random.uniform(0.03, 0.13, 2) * canvas.width
        pane = pitch * random.uniform(0.4, 0.85, 2)
        for x in np.arange(left + 5, canvas.width, pitch[0]):
            for y in np.arange(top + 5, 0.85 * canvas.height, pitch[1]):
                shade = (glass + random.normal(0, 18)).clip(0, 255).astype(int)
                draw.rectangle([x, y, x + pane[0], y + pane[1]], tuple(shade.tolist()))
    _scatter(random, canvas, 25, 0.07 * canvas.width)


def design(random, size, photos=OBJECT_PHOTOS):
    """A photo, a cover, a page of text, a graphic or a row of buildings."""
    kind, side = random.choice(["photo", "cover", "cover", "page", "graphic", "street"]), min(size)
    canvas = cutting(random, photos, size) if kind == "photo" else Image.new("RGB", size, _colour(random))
    if kind == "cover":
        inset = tuple((size * random.uniform(0.4, 1, 2)).astype(int).tolist())
        canvas.paste(cutting(random, photos, inset), tuple(random.integers(0, np.subtract(size, inset) + 1)))
    if kind in ("cover", "graphic"):
        _scatter(random, canvas, random.integers(0, 12 if kind == "cover" else 150), 0.25 * side)
        for _ in range(random.integers(1, 6)):
            _write(random, canvas, random.uniform(0, [0.3, 0.9]) * size, side * random.uniform(0.04, 0.18))
    if kind == "page":
        _write(random, canvas, (0.05 * side, 0.05 * side), side * random.uniform(0.04, 0.09), lines=24)
    if kind == "street":
        _facades(random, canvas)
    return canvas


def trademark(random, size):
    """A transparent layer with what unrelated objects share: a logo, a line of text, a band or a frame."""
    layer, side = Image.new("RGBA", size), min(size)
    kind = random.choice(["logo", "logo", "line", "band", "frame"])
    if kind == "logo":
        logo = Image.new(
            "RGB",
            tuple(
                (random.uniform(0.8, 1.25) ** np.array([1, -1]) * random.uniform(0.2, 0.55) * size)
                .astype(int)
                .tolist()
            ),
            _colour(random),
        )
        _scatter(random, logo, 14, 0.4 * min(logo.size))
        _write(random, logo, (2, logo.height / 3), logo.height / 3)
        layer.paste(logo, tuple(random.integers(0, np.subtract(size, logo.size))))
    elif kind == "frame":
        for width in np.sort(random.uniform(0.01, 0.1, 4))[::-1]:
            ImageDraw.Draw(layer).rectangle([0, 0, *size], outline=_colour(random), width=int(width * side))
    else:
        top, height = random.choice([0, 0.45, 0.85]) * size[1], random.uniform(0.06, 0.15) * size[1]
        if kind == "band":
            ImageDraw.Draw(layer).rectangle([0, top, size[0], top + height], _colour(random))
        _write(random, layer, (0.03 * side, top), 0.8 * height)
    return layer


def camera_view(random, size, centre, side, slant):
    """The homography of a picture of `size`, about `side` pixels large and turned away by `slant` radians."""
    axis, roll = random.uniform(0, 2 * np.pi), random.normal(0, 0.2) + random.integers(0, 4) * np.pi / 2
    rotation = (
        cv2.Rodrigues(np.array([0, 0, roll]))[0]
        @ cv2.Rodrigues(slant * np.array([np.cos(axis), np.sin(axis), 0]))[0]
    )
    distance = np.sqrt(np.prod(size)) * random.uniform(1.8, 5)
    focal = side * distance / np.sqrt(np.prod(size))
    pose = np.column_stack([rotation[:, :2], [0, 0, distance]]) @ [
        [1, 0, -size[0] / 2],
        [0, 1, -size[1] / 2],
        [0, 0, 1],
    ]
    return np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]]) @ pose / distance


def paste(scene, pixels, matrix):
    """Draw RGB `pixels` into the array `scene` through a homography, without aliasing."""
    height, width = pixels.shape[:2]
    corners = cv2.perspectiveTransform(
        np.float64([[[0, 0], [width, 0], [width, height], [0, height]]]), matrix
    )[0]
    shrink = np.sqrt(width * height / cv2.contourArea(corners.astype(np.float32)))
    left, top = np.floor(corners.min(axis=0)).clip(0).astype(int)
    right, bottom = np.ceil(corners.max(axis=0)).clip(0).astype(int) + 1
    part = scene[top:bottom, left:right]
    if part.size:
        to_part = [[2, 0, 0.5 - 2 * left], [0, 2, 0.5 - 2 * top], [0, 0, 1]] @ matrix  # at twice the size
        layer = cv2.cvtColor(cv2.GaussianBlur(pixels, None, max(0.25 * shrink, 0.1)), cv2.COLOR_RGB2RGBA)
        layer = cv2.warpPerspective(layer, to_part, (2 * part.shape[1], 2 * part.shape[0]))
        layer = cv2.resize(layer, part.shape[1::-1], interpolation=cv2.INTER_AREA)
        part[...] = (layer[..., :3] + part * (1 - layer[..., 3:] / 255)).clip(0, 255)


def worn(random, canvas):
    """The object as a photo may show it: partly hidden, solid and so with parallax, or in other colours."""
    size, side = canvas.size, min(canvas.size)
    pixels = np.array(canvas)
    if random.random() < 0.6:
        hidden = cv2.resize(
            random.random(random.integers(3, 8, 2), np.float32), size, interpolation=cv2.INTER_CUBIC
        )
        hidden = hidden < np.quantile(hidden[::8, ::8], random.uniform(0.1, 0.55))
        other = (
            design(random, size, BACKGROUND_PHOTOS)
            if random.random() < 0.5
            else Image.new("RGB", size, _colour(random))
        )
        pixels[hidden] = np.asarray(other)[hidden]
    if random.random() < 0.6:
        steps = random.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        depth = cv2.resize(random.normal(size=random.integers(2, 5, 2)), size, interpolation=steps)
        depth += cv2.resize(random.normal(0, 0.3, (12, 12)), size, interpolation=steps)
        pixels = _displaced(pixels, depth[..., None] * random.normal(0, 0.025 * side, 2))
    if random.random() < 0.5:  # reflections, or the shadows of another hour
        pixels = cv2.addWeighted(
            pixels,
            1 - (mix := random.uniform(0.1, 0.4)),
            np.asarray(design(random, size, BACKGROUND_PHOTOS)),
            mix,
            0,
        )
    if random.random() < 0.15:
        pixels = np.ascontiguousarray(pixels[..., random.integers(3, size=3)])
    return pixels


def exposed(random, scene):
    """The scene through a poor camera: uneven light, glare, a colour cast, blur and noise."""
    size = scene.shape[1::-1]

    def smooth(values):
        return cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)[..., None]

    light = smooth(random.uniform(0.6, 1.1, (3, 3))) * (
        random.uniform(0.3, 1) * random.uniform(0.8, 1.2, 3)
    ).astype(np.float32)
    glare = smooth(random.uniform(size=(8, 8)) ** 24 * random.uniform(0, 300))
    scene = cv2.GaussianBlur(scene * light + glare, None, 0.4 + random.exponential(0.7))
    scene += random.standard_normal((*scene.shape[:2], 1), np.float32) * random.uniform(0.5, 5)
    return scene.clip(0, 255).astype(np.uint8)
