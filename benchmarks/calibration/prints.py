"""Made-up prints in families: a design, and a sibling that differs in some of its elements.

A design is a ground and a list of elements. Its sibling has other words, pictures, shapes or colours in a few
of them, as the flavours of a brand, the invoices on one form or the suits of a rank do.
"""

import colorsys
import string
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from calibration.scenes import BACKGROUND_PHOTOS, OBJECT_PHOTOS, cutting, design
from whatwhere.datasets import read_dataset

_FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "DejaVuSerif-BoldItalic",
    "DejaVuSansMono",
    "STIXGeneralBol",
    "STIXGeneralItalic",
    "cmss10",
    "cmb10",
)
_LETTERS = string.ascii_uppercase, string.ascii_lowercase + "eeaaoitn    ", string.digits


#: Files of natural photos that may be cut up, besides those that scikit-image ships.
PHOTOS = []


class Element(NamedTuple):
    kind: str
    box: tuple[int, int, int, int]  # left, top, width and height
    colour: tuple[int, int, int]
    style: int  # seeds what a sibling keeps, such as the font
    content: int  # seeds what it may change
    group: int  # Elements of a group change together, as a card's pips do.


class Design(NamedTuple):
    kind: str
    size: tuple[int, int]
    ground: tuple[int, int, int]
    elements: list[Element]

    def drawn(self):
        canvas = Image.new("RGB", self.size, self.ground)
        for element in self.elements:
            _draw(canvas, element)
        return canvas


def natural_photos(data):
    """Half of `belongings` (CC BY 4.0), and a campus from `panoramas` (MIT licence)."""
    dataset = read_dataset(data / "belongings")
    labels = sorted({label for shown in dataset.truth.values() for label in shown})[::2]
    own = [photo for photo, shown in dataset.truth.items() if set(shown) <= set(labels)]
    return own + sorted((data / "panoramas/CMU1").iterdir())


@cache
def font(number, size):
    file = Path(matplotlib.get_data_path(), "fonts/ttf", f"{_FONTS[number % len(_FONTS)]}.ttf")
    return ImageFont.truetype(file, max(size, 5))


@cache
def picture(number, photos=OBJECT_PHOTOS + BACKGROUND_PHOTOS[:3]):
    """One of a few hundred small pictures, which are slow to make."""
    random = np.random.default_rng(number)
    if number % 3 and PHOTOS:
        photo = Image.open(PHOTOS[number % len(PHOTOS)]).convert("RGB")
        side = min(photo.size) * random.uniform(0.35, 1)
        x, y = random.uniform(0, np.subtract(photo.size, side))
        return photo.resize((192, 192), Image.Resampling.BICUBIC, (x, y, x + side, y + side), reducing_gap=2)
    made = cutting(random, photos, (192, 192)) if number % 2 else design(random, (192, 192))
    order = random.permutation(3) if random.random() < 0.5 else range(3)
    return Image.merge("RGB", [made.getchannel(int(channel)) for channel in order])


def ink(random, against=None):
    """A printer's colour, which stands out `against` a ground."""
    while True:
        kind = random.random()
        saturation = random.uniform(0, 0.1) if kind < 0.3 else random.uniform(0.3, 1)
        value = 0.97 if kind < 0.18 else 0.1 if kind < 0.3 else random.uniform(0.35, 1)
        colour = tuple(int(255 * part) for part in colorsys.hsv_to_rgb(random.random(), saturation, value))
        if against is None or abs(np.dot(np.subtract(colour, against), (0.3, 0.59, 0.11))) > 55:
            return colour


def _masonry(random):
    return tuple((random.integers(20, 235) + random.integers(-18, 19, 3)).tolist())


def _draw(canvas, element):
    (left, top, width, height), colour, pen = element.box, element.colour, ImageDraw.Draw(canvas)
    if element.kind == "shape":
        canvas.paste(colour, (left, top), _blob(element.style, element.content, (width, height)))
        return
    style, content = np.random.default_rng(element.style), np.random.default_rng(element.content)
    if element.kind in ("text", "terms"):
        letters = list(_LETTERS[style.choice(3, p=(0.3, 0.55, 0.15))])
        count = max(round(width / height / 0.6 * content.uniform(0.7, 1)), 1)
        pen.text((left, top), "".join(content.choice(letters, count)), colour, font(element.style, height))
    elif element.kind == "picture":
        tinted = Image.blend(
            picture(element.content % 400), Image.new("RGB", (192, 192), colour), style.uniform(0, 0.55)
        )
        mask = _blob(element.style, element.content, (width, height)) if style.random() < 0.6 else None
        canvas.paste(tinted.resize((width, height), Image.Resampling.BILINEAR), (left, top), mask)
    elif element.kind == "band":
        pen.rectangle((left, top, left + width, top + height), colour)
    else:  # the modules of a square code, or the stripes of a bar code
        counts = (style.integers(12, 30),) * 2 if element.kind == "modules" else (1, style.integers(30, 90))
        modules = Image.fromarray(content.random(counts) < 0.5).convert("L")
        canvas.paste(colour, (left, top), modules.resize((width, height), Image.Resampling.BOX))


@lru_cache(64)
def _blob(style, content, size):
    """A mask whose broad form comes from the style, and whose lobes and corners from the content."""
    style, content = np.random.default_rng(style), np.random.default_rng(content)
    count = 2 * content.integers(3, 9)
    angles = np.arange(count) * 2 * np.pi / count + style.uniform(0, 1)
    radii = (0.8 + 0.1 * np.cos(2 * angles + style.uniform(0, 6)) + content.normal(0, 0.17, count)).clip(
        0.3, 1
    )
    points = radii * np.exp(1j * angles)
    for _ in range(style.integers(3)):  # Chaikin's corner cutting
        points = (
            np.column_stack([3 * points + np.roll(points, 1), 3 * points + np.roll(points, -1)]).ravel() / 4
        )
    mask = Image.new("L", (2 * size[0], 2 * size[1]))
    ImageDraw.Draw(mask).polygon(
        ((np.column_stack([points.real, points.imag]) + 1) * size).ravel().tolist(), 255
    )
    return mask.reduce(2)


def new_design(random, kind):
    """A "pack", "cover", "card", "form", "code", "mark" or "scene"."""
    long = {"form": 640, "card": 320, "code": 320}.get(kind, 260)
    aspect = random.uniform(*{"pack": (0.4, 1), "mark": (0.2, 1), "code": (0.7, 1)}.get(kind, (0.65, 0.8)))
    size = (round(long * aspect), long)[:: -1 if kind in ("mark", "scene", "code") else 1]
    paper = tuple((random.integers(215, 250) + random.integers(-5, 6, 3)).tolist())
    ground = ink(random) if kind in ("pack", "cover", "mark", "scene") and random.random() < 0.65 else paper
    inks, elements = [ink(random, ground) for _ in range(3)], []

    def add(kind, x, y, width, height, colour=None, like=None):
        box = tuple(
            max(round(value), 3) for value in (x * size[0], y * size[1], width * size[0], height * size[1])
        )
        seeds = random.integers(2**30, size=2).tolist()
        new = Element(kind, box, colour or inks[random.integers(3)], *seeds, len(elements))
        elements.append(like._replace(box=box) if like else new)
        return elements[-1]

    uniform = random.uniform
    if kind in ("scene", "cover") or (kind == "pack" and random.random() < 0.25):
        add("picture", 0, 0, 1, 1, (int(uniform(0, 255)),) * 3)
    if kind == "cover":
        for _ in range(random.integers(4)):
            add("picture", uniform(0, 0.5), uniform(0, 0.6), uniform(0.3, 0.7), uniform(0.3, 0.7), (128,) * 3)
        for row in random.permutation(10)[: random.choice([0, 0, 2, 3, 4, 5])]:
            add(
                "text",
                uniform(0.03, 0.25),
                row / 10,
                uniform(0.4, 0.8),
                0.025 * 5 ** random.random(),
                ink(random),
            )
    if kind == "scene":
        for _ in range(random.integers(0, 4)):
            x, y, across, down = uniform(0, 0.5), uniform(0, 0.4), uniform(0.04, 0.12), uniform(0.08, 0.2)
            add("band", x, y, 0.5, 0.6, _masonry(random))
            window = add("band", x, y, 0.6 * across, 0.6 * down, _masonry(random))
            for row, column in np.ndindex(int(0.55 / down), int(0.5 / across)):
                add("band", x + column * across, y + row * down, 0.6 * across, 0.6 * down, like=window)
    if kind == "pack":
        for _ in range(random.integers(3)):
            add("band", 0, uniform(0, 0.9), 1, uniform(0.04, 0.25))
        for _ in range(random.integers(1, 4)):
            add("picture", uniform(0, 0.4), uniform(0.25, 0.65), uniform(0.4, 0.8), uniform(0.2, 0.45))
        for _ in range(random.integers(5)):
            add("shape", uniform(0, 0.7), uniform(0, 0.8), uniform(0.15, 0.6), uniform(0.08, 0.3))
        for row in random.permutation(10)[: random.integers(3, 8)]:
            add("text", uniform(0.03, 0.25), row / 10, uniform(0.4, 0.8), 0.035 * 4 ** random.random())
    if kind == "card":
        side, pip = uniform(0.14, 0.24), None
        if random.random() < 0.4:
            add("band", 0.15, 0.1, 0.7, 0.8)
            add("picture", 0.16, 0.11, 0.68, 0.78)
            for _ in range(25):
                add("shape", uniform(0.15, 0.7), uniform(0.1, 0.75), uniform(0.04, 0.2), uniform(0.04, 0.16))
                elements[-1] = elements[-1]._replace(group=-1 - random.integers(3))
        places = random.permutation(12)[: random.choice([1, 1, 2, 4, 7, 9, 10])]
        for row, column in map(divmod, places, [3] * 12):
            pip = add("shape", 0.17 + 0.23 * column, 0.1 + 0.21 * row, side, side * aspect, inks[0], pip)
        rank = None
        for x, y in (0.02, 0.02), (0.86, 0.78):
            rank = add("text", x, y, 0.1, 0.11, inks[0], rank)
            add("shape", x, y + 0.12, 0.11, 0.11 * aspect, like=pip)
    if kind == "form":
        black, height = (30, 30, 30), uniform(0.011, 0.02)
        add("picture", 0.07, 0.04, 0.16, 0.08)
        for row in range(random.integers(8)):  # terms, which all copies share
            add("text", 0.06, 0.8 + 1.4 * row * height, 0.85, 0.85 * height, black)
            elements[-1] = elements[-1]._replace(kind="terms")
        for row in random.permutation(27)[: random.integers(10, 22)]:
            add("text", uniform(0.06, 0.5), 0.12 + row / 40, uniform(0.1, 0.5), height, black)
        for row in range(random.integers(10)):
            elements.append(Element("band", (30, 200 + 19 * row, size[0] - 60, 0), black, 0, 0, -1))
    if kind == "code":
        add(random.choice(["modules", "stripes"]), 0.1, 0.1, 0.8, 0.68, (20, 20, 20))
        for x, y in (0.1, 0.1), (0.7, 0.1), (0.1, 0.55):
            add("band", x, y, 0.2, 0.23, ground)
            add("band", x + 0.04, y + 0.04, 0.12, 0.15, (20, 20, 20))
        add("text", 0.1, 0.8, 0.8, 0.12, (20, 20, 20))
    if kind == "mark":
        for _ in range(random.choice([0, 1, 1, 2, 3])):
            add("shape", uniform(0.03, 0.3), uniform(0.03, 0.2), uniform(0.4, 0.67), uniform(0.55, 0.77))
        if aspect < 0.45:
            elements.clear()
        if not elements or random.random() < 0.5:
            add(
                "text",
                0.06,
                uniform(0, 0.2),
                0.9,
                uniform(0.35, 0.65) if elements else 0.8,
                ink(random, elements[-1].colour if elements else ground),
            )
    return Design(kind, size, ground, elements)


def sibling(random, original):
    """The design with other contents or colours in some elements, or without them."""
    groups = sorted(
        {
            each.group
            for each in original.elements
            if each.kind not in ("band", "terms") or original.kind == "pack"
        }
    )
    count = max(round(len(groups) * random.uniform(0.1, 0.6)), 3 if original.kind == "form" else 1)
    changed = set(random.choice(groups, min(count, len(groups)), replace=False).tolist())
    may_recolour = original.kind in ("pack", "card")
    colours = {}
    if may_recolour and random.random() < 0.5:  # One ink is exchanged everywhere.
        old = (
            original.ground
            if original.kind == "pack" and random.random() < 0.5
            else original.elements[random.integers(len(original.elements))].colour
        )
        colours[old] = _other_hue(random, old)
        changed = changed if random.random() < 0.6 else set()
    if original.kind == "cover":  # Another background would make it an unrelated cover.
        changed.discard(0)
    offset, elements = int(random.integers(1, 399)), []
    is_moved = original.kind == "card" and random.random() < 0.35  # as the pips of another rank are
    for each in original.elements:
        if (
            is_moved
            and each.kind == "shape"
            and each.box[2] > 0.125 * original.size[0]
            and random.random() < 0.3
        ):
            if random.random() < 0.5:
                continue
            each = each._replace(
                box=(each.box[0], each.box[1] + int(random.choice([-0.7, 0.7]) * each.box[3]), *each.box[2:])
            )
        each = each._replace(colour=colours.get(each.colour, each.colour))
        if each.group in changed:
            if random.random() < 0.1:
                continue
            if not is_moved or each.kind == "text":
                each = each._replace(content=each.content + offset)
            if original.kind == "pack" and random.random() < 0.4:
                each = each._replace(colour=_other_hue(random, each.colour))
        elements.append(each)
    return original._replace(ground=colours.get(original.ground, original.ground), elements=elements)


def _other_hue(random, colour):
    hue, saturation, value = colorsys.rgb_to_hsv(*np.divide(colour, 255))
    turned = (hue + random.choice([-1, 1]) * random.uniform(0.13, 0.5)) % 1
    return tuple(
        int(255 * part) for part in colorsys.hsv_to_rgb(turned, max(saturation, 0.6), max(value, 0.55))
    )


def recoloured(random, mark):
    """A mark in other inks on another ground, which is still the same mark."""
    is_dark = sum(mark.ground) < sum(mark.elements[0].colour)
    while (sum(ground := ink(random)) < sum(first := ink(random, ground))) != is_dark:
        pass
    inks = {mark.elements[0].colour: first}
    elements = [
        each._replace(colour=inks.setdefault(each.colour, ground if random.random() < 0.6 else each.colour))
        for each in mark.elements
    ]
    return mark._replace(ground=ground, elements=elements)
