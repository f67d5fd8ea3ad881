"""What lies between a print and its photo without making it another print."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from calibration.prints import font, ink, picture

_LUMA = np.float32([0.299, 0.587, 0.114])


def _smooth(values, size, steps=cv2.INTER_CUBIC):
    return cv2.resize(np.float32(values), size, interpolation=steps)


def _clutter(random, size):
    return picture(int(random.integers(400))).resize(size, Image.Resampling.BILINEAR)


def covers(random, design, neighbour):
    """An RGBA layer of what hides or adds: fingers, other things, stickers and handwriting."""
    (width, height), side, uniform = design.size, min(design.size), random.uniform
    layer = Image.new("RGBA", design.size)
    pen = ImageDraw.Draw(layer)
    if random.random() < (0.6 if design.kind == "scene" else 0.25):  # Something reaches in from a side.
        for _ in range(random.integers(1, 3)):
            other = neighbour if random.random() < 0.4 else _clutter(random, design.size)
            other = other.convert("RGBA").resize(design.size)
            ImageDraw.Draw(other).rectangle(
                (0, 0, width - 1, height - 1), outline=ink(random), width=int(random.integers(3))
            )
            shift = uniform(0.5, 0.95) * np.exp(1j * uniform(0, 2 * np.pi))
            shift *= abs(shift) / max(abs(shift.real), abs(shift.imag))
            other = other.rotate(
                random.normal(0, 20),
                Image.Resampling.BILINEAR,
                translate=(shift.real * width, shift.imag * height),
            )
            layer.alpha_composite(other)
    if design.kind == "scene":  # trees, cars and people, which differ from day to day
        mask = _smooth(random.random((6, 8)) + np.linspace(0, 0.4, 6)[:, None], design.size) > uniform(
            0.8, 1.2
        )
        layer.paste(_clutter(random, design.size), mask=Image.fromarray(mask))
    if random.random() < 0.25:
        skin = np.array([225, 165, 135]) * uniform(0.4, 1.05)
        start, tip = (
            np.array([random.choice([0, width]), uniform(0, height)]),
            uniform(0.25, 0.75, 2) * design.size,
        )
        thickness, shades = uniform(0.04, 0.14) * side, (0.7, 0.85, 1) if random.random() < 0.7 else (1,)
        for finger in range(random.integers(1, 5)):
            radius, offset = thickness, (0, finger * 2.2 * thickness)
            for shade in shades:
                colour = tuple((skin * shade).astype(int).tolist())
                pen.line([*(start + offset), *(tip + offset)], colour, int(2 * radius))
                pen.circle(tuple(tip + offset), radius, colour)
                radius *= 0.75
    if random.random() < 0.18:
        (x, y), extent, colour = uniform(0, 0.75, 2) * design.size, uniform(0.15, 0.38) * side, ink(random)
        (pen.ellipse if random.random() < 0.5 else pen.rectangle)(
            (x, y, x + extent, y + uniform(0.5, 1) * extent), colour
        )
        pen.text(
            (x + 0.1 * extent, y + 0.1 * extent),
            f"{uniform(1, 9):.2f}",
            ink(random, colour),
            font(int(x), int(0.33 * extent)),
        )
    if design.kind == "form" and random.random() < 0.5:
        is_blank = np.asarray(design.drawn().convert("L")) > 190
        for _ in range(random.integers(2, 30)):
            x, y, length = (
                int(uniform(0.05, 0.6) * width),
                int(uniform(0.1, 0.95) * height),
                int(uniform(0.1, 0.5) * width),
            )
            if is_blank[y : y + 14, x : x + length].mean() > 0.9:
                pen.text(
                    (x, y),
                    "".join(random.choice(list("amoenlist  "), length // 7)),
                    (20, 30, int(uniform(30, 150))),
                    font(y, 12),
                )
    return np.asarray(layer)


def photographs(random, design, prints, neighbour):
    """Each of some RGB `prints` under the same covers, bends, light and camera, and roughly aligned."""
    size, side, uniform = design.size, min(design.size), random.uniform
    layer = covers(random, design, neighbour)
    alpha = layer[..., 3:] / np.float32(255)

    places = np.indices(size[::-1], np.float32)[::-1].transpose(1, 2, 0).copy()
    places += _smooth(random.normal(0, 0.004 * side, (2, 2, 2)), size, cv2.INTER_LINEAR)
    is_solid = design.kind == "scene" or (design.kind in ("pack", "mark") and random.random() < 0.55)
    is_crumpled = design.kind == "pack" and is_solid and random.random() < 0.5
    if is_solid:  # One part is aligned, and the rest drifts or lies on another face.
        shifts = _smooth(
            random.normal(0, uniform(0.005, 0.05) * side, (*random.integers(2, 5, 2), 2)),
            size,
            random.choice(3),
        )
        shifts += _smooth(random.normal(0, 0.012 * side * is_crumpled, (8, 8, 2)), size)
        places += shifts - shifts[int(uniform(0.3, 0.7) * size[1]), int(uniform(0.3, 0.7) * size[0])]
    elif random.random() < 0.3:
        places += _smooth(random.normal(0, 0.006 * side, (3, 3, 2)), size)
    is_beside = ((places < 0) | (places > np.subtract(size, 1))).any(axis=2)
    if design.kind == "pack" and random.random() < 0.4:  # A carton's side, gable and cap show differently.
        is_beside[:, : int(uniform(0.1, 0.3) * size[0])] = True
        is_beside[: int(uniform(0, 0.2) * size[1])] = True
        is_beside = is_beside[:, :: random.choice([-1, 1])]
    clutter = np.asarray(_clutter(random, size))

    harshness = random.random() * {"form": 0.5, "code": 0.7, "cover": 1.3, "scene": 1.3}.get(design.kind, 1)
    light = _smooth(uniform(1 - 0.5 * harshness, 1.1, (3, 3)), size) * uniform(1 - 0.6 * harshness, 1.15)
    light *= uniform(1.3, 3) if random.random() < 0.1 else 1
    if is_crumpled or design.kind == "scene":
        light *= _smooth(
            uniform(0.55, 1.15, (9, 9)), size, cv2.INTER_CUBIC if is_crumpled else random.choice(3)
        )
    warmth, tint = random.normal(0.05, 0.22) * harshness, random.normal(0, 0.05) * harshness
    light = light[..., None] * np.exp(np.float32([warmth, tint, -warmth]) - abs(warmth) / 2)
    light *= np.exp(_smooth(random.normal(0, 0.07 * harshness, (3, 3, 3)), size))
    glare = _smooth(
        random.random((6, 6)) ** 20
        * uniform(0, 400)
        * (random.random() < (0.15 if design.kind == "form" else 0.35)),
        size,
    ).clip(0)
    if is_crumpled:
        ridges = np.exp(-np.square(_smooth(random.normal(size=(9, 7)), size) / 0.09))
        glare += ridges * _smooth(random.normal(0, 90, (8, 8)), size).clip(0)
    veil = random.exponential(30) * harshness * _smooth(uniform(0.4, 1.3, (3, 3)), size)
    glare = (glare + veil)[..., None] * np.exp(random.normal(0, 0.2 + 0.15 * harshness, 3)).astype(np.float32)
    if random.random() < (0.4 if design.kind in ("cover", "scene") else 0.12):  # a reflection in glass
        glare = glare + np.float32(uniform(0.05, 0.35)) * np.asarray(_clutter(random, size))
    saturation = 0 if random.random() < 0.06 else np.exp(random.normal(-0.05, 0.15 + 0.1 + 0.3 * harshness))
    mixing = (saturation * np.eye(3) + (1 - saturation) * _LUMA).astype(np.float32)
    crosstalk = random.normal(0, (0.04 + 0.08 * harshness) * (saturation > 0), (3, 3))
    mixing += crosstalk - crosstalk.mean(axis=1, keepdims=True)
    tones = ((np.arange(256) / 255) ** np.exp(random.normal(0, 0.1 + 0.3 * harshness)) * 255).astype(np.uint8)
    blurs, noise = 0.4 + random.exponential(0.7 * harshness, 2), uniform(0.5, 1 + 4 * harshness)
    scale, quality = (
        min(np.exp(uniform(np.log(0.27), np.log(1.6))) * (2.2 if design.kind == "form" else 1), 1),
        int(uniform(60, 95)),
    )
    small = round(size[0] * scale), round(size[1] * scale)
    grain = random.standard_normal((*small[::-1], 1), np.float32) * noise
    sharpening = uniform(0, 0.8) * (random.random() < 0.4)
    boldness = uniform(0, 1) * (random.random() < 0.4)

    photos = []
    for pixels in prints:
        pixels = cv2.remap(
            np.asarray(pixels), places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        if design.kind in ("mark", "scene"):  # Strokes are redrawn, and sunlight moves.
            pixels = cv2.addWeighted(pixels, 1 - boldness, cv2.dilate(pixels, None), boldness, 0)
        pixels = np.where(is_beside[..., None], clutter, pixels) * (1 - alpha) + layer[..., :3] * alpha
        pixels = cv2.GaussianBlur(pixels * light + glare, None, blurs[0], sigmaY=blurs[1])
        pixels = cv2.transform(cv2.resize(pixels, small, interpolation=cv2.INTER_AREA), mixing) + grain
        pixels += sharpening * (pixels - cv2.GaussianBlur(pixels, None, 1.2))
        jpeg = cv2.imencode(
            ".jpg",
            tones[pixels.clip(0, 255).astype(np.uint8)][..., ::-1],
            [cv2.IMWRITE_JPEG_QUALITY, quality],
        )[1]
        photos.append(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., ::-1].copy())
    return photos
