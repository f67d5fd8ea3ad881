"""Seeded pictures for tests, and scenes whose true geometry is known. Shares no code with whatwhere."""

import io

import numpy as np
from PIL import Image, ImageDraw


def textured(seed, width=320, height=240):
    """An (height, width, 3) uint8 picture with corners and blobs at every scale.

    It follows the dead leaves model of natural images: overlapping shapes, the small ones far more common.
    """
    random = np.random.default_rng(seed)
    canvas = Image.fromarray(random.integers(0, 256, (4, 4, 3), dtype=np.uint8))
    canvas = canvas.resize((2 * width, 2 * height), Image.Resampling.BICUBIC)  # halved below, to anti-alias
    count = min(width * height // 90 + 8, 6000)
    smallest = 0.75 * np.sqrt(width * height / count)
    radii = np.sort(smallest / np.sqrt(random.uniform(0.004, 1, count)))[::-1]
    centres = random.uniform(0, canvas.size, (count, 1, 2))
    angles = random.uniform(0, 2 * np.pi, (count, 1)) + np.arange(5) * 2 * np.pi / 5
    spokes = radii[:, None] * random.uniform(0.3, 1.3, (count, 5))
    outlines = centres + spokes[..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    colours = (random.integers(0, 256, (count, 1)) + random.integers(-60, 61, (count, 3))).clip(0, 255)
    draw = ImageDraw.Draw(canvas)
    for outline, colour in zip(outlines.reshape(count, -1).tolist(), colours.tolist(), strict=True):
        draw.polygon(outline, fill=tuple(colour))
    return np.array(canvas.reduce(2))


def corners_of(picture):
    """The outer corners of an array, clockwise from the top-left: half a pixel beyond the pixel centres."""
    height, width = picture.shape[:2]
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def homography(source, target):
    """The matrix that takes four points to four others."""
    rows = []
    for (x, y), (u, v) in zip(source, target, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.append(np.linalg.solve(np.array(rows, float), np.ravel(target)), 1).reshape(3, 3)


def project(matrix, points):
    """(N, 2) points under a homography."""
    mapped = np.column_stack([points, np.ones(len(points))]) @ np.transpose(matrix)
    return mapped[:, :2] / mapped[:, 2:]


def place(scene, picture, corners):
    """Paste `picture` into the array `scene`, in place, with `corners_of(picture)` at `corners`.

    Returns the true (3, 3) matrix from the picture's pixels to the scene's.
    """
    matrix = homography(corners_of(picture), corners)
    # Drawn at twice the size to anti-alias. Pillow puts pixel centres at halves and maps backwards.
    fine_to_scene = np.array([[0.5, 0, -0.5], [0, 0.5, -0.5], [0, 0, 1]])
    to_pillow = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    backwards = to_pillow @ np.linalg.inv(matrix) @ fine_to_scene
    canvas = Image.fromarray(scene)
    layer = Image.fromarray(picture).convert("RGBA")
    layer = layer.transform(
        (2 * canvas.width, 2 * canvas.height),
        Image.Transform.PERSPECTIVE,
        (backwards / backwards[2, 2]).ravel()[:8].tolist(),
        Image.Resampling.BILINEAR,
    ).reduce(2)
    canvas.paste(layer.convert(canvas.mode), mask=layer.getchannel("A"))
    scene[...] = np.asarray(canvas)
    return matrix


def encoded(picture, file_format="PNG", **options):
    """The bytes of a file that holds an array or a Pillow image."""
    file = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
        file, file_format, **options
    )
    return file.getvalue()
