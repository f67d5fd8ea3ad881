"""Sets of photos whose true geometry is known, and a panorama's errors. Shares no code with whatwhere."""

from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from pictures import corners_of, homography, textured
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation


@cache
def scenery(seed=0, columns=4, rows=2):
    """A picture of 400 x 400 pixels a part, dim enough to be brightened."""
    parts = [[textured((seed, x, y), 400, 400) for x in range(columns)] for y in range(rows)]
    return (np.vstack([np.hstack(row) for row in parts]) * 0.6 + 30).astype(np.uint8)


class Shot(NamedTuple):
    """A photo, and for each pixel the ``(x, y)`` of the scene that it shows."""

    pixels: np.ndarray
    places: np.ndarray


def _shot(scene, x, y, mode):
    channels = [map_coordinates(scene[..., c], [y, x], order=1, mode=mode) for c in range(3)]
    return Shot(np.dstack(channels), np.dstack([x, y]))


def turned(yaw, pitch=0, roll=0, *, scene=None, size=(320, 240), focal=280, distortion=0):
    """A view, with angles in degrees, from the middle of a sphere that `scene` covers."""
    scene = scenery() if scene is None else scene
    y, x = np.mgrid[: size[1], : size[0]] - (np.array(size[::-1]) - 1)[:, None, None] / 2
    depth = focal * (1 + distortion * 4 * (x * x + y * y) / np.dot(size, size))
    rotation = Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True).as_matrix()
    x, y, z = np.einsum("ij,jhw->ihw", rotation, [x, y, depth])
    across, down = np.arctan2(x, z) / (2 * np.pi) + 0.5, np.arctan2(y, np.hypot(x, z)) / np.pi + 0.5
    return _shot(scene, across * scene.shape[1], down * (scene.shape[0] - 1), "grid-wrap")


def flat(left, top, angle=0, *, scene=None, size=(320, 240), zoom=1, nudges=0):
    """A part of `scene`, turned by degrees about its middle, and with `nudges` added to its four corners."""
    corners = corners_of(np.empty(size[::-1]))
    middle, turn = corners.mean(axis=0), Rotation.from_euler("z", angle, degrees=True).as_matrix()[:2, :2]
    matrix = homography(corners, (corners - middle) @ turn.T / zoom + middle + [left, top] + nudges)
    y, x = np.mgrid[: size[1], : size[0]]
    x, y, z = np.einsum("ij,jhw->ihw", matrix, [x, y, np.ones_like(x)])
    return _shot(scenery() if scene is None else scene, x / z, y / z, "nearest")


def samples(panorama, shots):
    """For each shot, (N, 2) places of the scene, and where the panorama has put them."""
    for shot, camera in zip(shots, panorama.cameras, strict=True):
        y, x = np.mgrid[2 : shot.pixels.shape[0] : 13, 2 : shot.pixels.shape[1] : 13].reshape(2, -1)
        yield shot.places[y, x], camera.to_panorama(np.c_[x, y])


def angle_error(panorama, shots, scene=None):
    """The largest error, in degrees, of the angle between the middles of two `turned` shots."""
    height, width = (scenery() if scene is None else scene).shape[:2]
    truths, found = [], []
    for shot, camera in zip(shots, panorama.cameras, strict=True):
        row, column = np.array(shot.pixels.shape[:2]) // 2
        across, down = (shot.places[row, column] / [width, height - 1] - 0.5) * [2 * np.pi, np.pi]
        truths.append([np.sin(across) * np.cos(down), np.sin(down), np.cos(across) * np.cos(down)])
        found.append(camera.rotation @ [0.5, 0.5, camera.focal_length] / camera.focal_length)
    angles = [
        [np.arctan2(np.linalg.norm(np.cross(a, b)), np.dot(a, b)) for a, b in permutations(rays, 2)]
        for rays in (truths, found)
    ]
    return np.degrees(abs(np.subtract(*angles)).max())


def similarity_error(panorama, shots):
    """The root mean square, in pixels, by which a mosaic of `flat` shots is no turned copy of the scene."""
    truths, found = (np.concatenate(side) @ [1, 1j] for side in zip(*samples(panorama, shots), strict=True))
    return np.sqrt(np.mean(abs(np.polyval(np.polyfit(found, truths, 1), found) - truths) ** 2))
