"""Meshes, and photos and measurements of them with known truth. It shares no code with the product."""

import numpy as np
from PIL import Image, ImageFilter
from scipy.spatial.transform import Rotation

FOCAL, SIZE = 700.0, (640, 480)
#: Each can be fanned out from its first corner.
OUTLINES = {
    "bracket": [(0, 0), (0, 30), (-14, 30), (-14, -12), (44, -12), (44, 0)],
    "wedge": [(0, 0), (60, 0), (60, 12), (22, 36), (0, 36)],
    "house": [(0, 0), (40, 0), (40, 28), (14, 48), (0, 28)],
    "steps": [(0, 0), (54, 0), (54, 14), (36, 14), (36, 28), (16, 28), (16, 44), (0, 44)],
    "arrow": [(0, 0), (0, 14), (-34, -8), (0, -32), (0, -16), (26, -16), (26, 0)],
}


def prism(name):
    """Its far end is smaller, so that no turn maps it onto itself."""
    outline = np.array(OUTLINES[name], float)
    count, middle = len(outline), outline.mean(axis=0)
    if np.sum(outline[:, 0] * np.roll(outline[:, 1], -1) - outline[:, 1] * np.roll(outline[:, 0], -1)) < 0:
        outline = np.roll(outline[::-1], 1, axis=0)
    far = middle + (outline - middle) * 0.75
    vertices = np.vstack([np.insert(outline, 2, 0, axis=1), np.insert(far, 2, 30, axis=1)])
    fan = [(0, at, at + 1) for at in range(1, count - 1)]
    faces = [face[::-1] for face in fan] + [np.add(face, count) for face in fan]
    for one in range(count):
        other = (one + 1) % count
        faces += [(one, other, other + count), (one, other + count, one + count)]
    return vertices, np.array(faces)


def lumpy_volume(seed, side=48):
    """(Z, H, W) values that exceed 0.5 inside a smooth body without symmetry."""
    random, places = np.random.default_rng(seed), np.indices((side,) * 3).T / side - 0.5
    lumps = zip(random.uniform(-0.2, 0.2, (14, 3)), random.uniform(0.05, 0.1, 14), strict=True)
    body = np.exp(-np.square(places / 0.24).sum(axis=-1))
    return body + sum(0.8 * np.exp(-np.square((places - at) / size).sum(axis=-1)) for at, size in lumps)


def random_pose(random, vertices):
    rotation, size = Rotation.random(None, random).as_matrix(), np.linalg.norm(np.ptp(vertices, axis=0))
    place = np.array([*random.uniform(-0.1, 0.1, 2), 1]) * size * random.uniform(2, 3.5)
    return rotation, place - rotation @ vertices.mean(axis=0)


def project(points, rotation, translation):
    seen = points @ rotation.T + translation
    return FOCAL * seen[:, :2] / seen[:, 2:] + (np.array(SIZE) - 1) / 2


def photograph(random, vertices, faces, rotation, translation, background):
    """Flat shading in one colour under a random light, three times too large, then blurred and noisy."""
    canvas = (
        np.array(Image.fromarray(background).convert("RGB").resize(SIZE), float).repeat(3, 0).repeat(3, 1)
    )
    seen, nearness = vertices @ rotation.T + translation, np.zeros(canvas.shape[:2])
    corners = np.column_stack([project(vertices, rotation, translation) * 3 + 1, np.ones(len(vertices))])
    colour, light = random.uniform(90, 255, 3), np.array([*random.uniform(-1, 1, 2), -0.8])
    for face in faces:
        normal = np.cross(*(seen[face[1:]] - seen[face[0]]))
        (left, top), (right, bottom) = np.quantile(corners[face, :2], [0, 1], axis=0).clip(0).astype(int)
        window = np.s_[top : bottom + 1, left : right + 1]
        if abs(np.linalg.det(corners[face])) > 1e-6:
            rows, columns = np.indices(nearness[window].shape)
            weights = np.dstack([columns + left, rows + top, rows * 0 + 1]) @ np.linalg.inv(corners[face])
            here = weights @ (1 / seen[face, 2])
            shown = (weights >= 0).all(axis=2) & (here > nearness[window])
            shade = abs(normal @ light) / np.linalg.norm(normal) / np.linalg.norm(light)
            nearness[window][shown], canvas[window][shown] = here[shown], colour * (0.25 + 0.75 * shade)
    photo = Image.fromarray(canvas.astype(np.uint8)).filter(ImageFilter.GaussianBlur(1.5)).reduce(3)
    return (np.asarray(photo) + random.normal(0, 2, (*SIZE[::-1], 3))).clip(0, 255).astype(np.uint8)


def measure(random, vertices, faces, count, part):
    """Noisy points on one `part` of the surface, the first tenth of them wrong, and their motion."""
    corners, size = vertices[faces], np.linalg.norm(np.ptp(vertices, axis=0))
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    chosen = corners[random.choice(len(faces), int(count / part), p=areas / areas.sum())]
    points = (chosen * random.dirichlet([1, 1, 1], len(chosen))[..., None]).sum(axis=1)
    points = random.permutation(points[np.argsort(np.linalg.norm(points - points[0], axis=1))[:count]])
    points += random.normal(0, 0.001 * size, points.shape)
    points[: count // 10] += random.normal(0, 0.1 * size, (count // 10, 3))
    rotation, translation = Rotation.random(None, random).as_matrix(), random.normal(0, 3 * size, 3)
    return points @ rotation.T + translation, rotation, translation


def degrees_between(one, other):
    return np.degrees(Rotation.from_matrix(one.T @ other).magnitude())
