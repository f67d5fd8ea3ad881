import numpy as np
import pytest
from pictures import textured
from PIL import Image
from solid_scenes import FOCAL, SIZE, degrees_between, lumpy_volume, photograph, prism, project, random_pose

import whatwhere as ww
from whatwhere.geometry.rotations import rotations_by
from whatwhere.meshes.visibility import visible_edges

CAMERA = np.array([[FOCAL, 0, 319.5], [0, FOCAL, 239.5], [0, 0, 1]])
BLANK = np.zeros(SIZE[::-1], np.uint8)


def scene(mesh, seed):
    random = np.random.default_rng(seed)
    truth = random_pose(random, mesh.vertices)
    return photograph(random, mesh.vertices, mesh.faces, *truth, textured(seed, *SIZE)), *truth


def assert_near(pose, rotation, translation):
    assert degrees_between(pose.rotation, rotation) < 1
    assert np.linalg.norm(pose.translation - translation) < 0.02 * np.linalg.norm(translation)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(["bracket", "wedge", "house"])))
def test_edges_give_the_pose_without_matches(seed, name):
    mesh = ww.Mesh(*prism(name))
    photo, *truth = scene(mesh, seed)
    zoom = seed + 1
    assert_near(mesh.locate(Image.fromarray(photo).resize((640 * zoom, 480 * zoom)), FOCAL * zoom), *truth)


def test_a_small_photo_will_do():
    mesh = ww.Mesh(*prism("bracket"))
    photo, *truth = scene(mesh, 0)
    assert_near(mesh.locate(Image.fromarray(photo).reduce(2), FOCAL / 2), *truth)


def test_the_way_a_file_holds_the_faces_does_not_matter():
    vertices, faces = prism("wedge")
    photo, *truth = scene(ww.Mesh(vertices, faces), 1)
    a, b, c = vertices[faces[:, ::-1]].transpose(1, 0, 2)  # inside out, cut in four, and sharing no vertices
    ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
    loose = np.stack([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], axis=1).reshape(-1, 3)
    mesh = ww.Mesh(loose, np.arange(len(loose)).reshape(-1, 3))
    assert len(mesh.creases.ends) == 15
    assert_near(mesh.locate(photo, FOCAL), *truth)


@pytest.mark.parametrize("photo", [textured(5, *SIZE), BLANK, BLANK[:1, :1], BLANK[:9, :64]])
def test_an_absent_mesh_has_no_pose(photo):
    assert ww.Mesh(*prism("bracket")).locate(photo, FOCAL) is None


@pytest.mark.parametrize("seed", [3, 5])
def test_a_smooth_mesh_needs_a_guess(seed):
    mesh = ww.Mesh.from_slices(lumpy_volume(1, 28), level=0.5)
    photo, rotation, translation = scene(mesh, seed)
    turned = rotations_by(np.radians([2, -2, 3])) @ rotation
    guess = ww.Pose(turned, translation + (rotation - turned) @ mesh.centre + [0.8, -0.6, 2], CAMERA, 1)
    assert_near(mesh.locate(photo, FOCAL, guess=guess), rotation, translation)
    with pytest.raises(ww.ArgumentError, match="no sharp corners"):
        ww.Mesh([(0, 0, 0), (1, 0, 0), (2, 0.01, 0)], [(0, 1, 2)]).locate(photo, FOCAL)


@pytest.mark.parametrize("seed", range(4))
def test_visible_edges_are_those_that_no_face_hides(seed):
    mesh = ww.Mesh(*prism("steps"))
    pose = ww.Pose(*random_pose(np.random.default_rng(seed), mesh.vertices), CAMERA, 1)
    eye, points = -pose.translation @ pose.rotation, visible_edges(mesh, pose, 300).points
    hidden = np.zeros(len(points), bool)
    for corners in mesh.triangles:
        weights = np.linalg.solve((corners - eye).T, (points - eye).T)
        hidden |= (weights > 0.01).all(axis=0) & (weights.sum(axis=0) > 1.01)
    assert len(points) > 150 and hidden.mean() < 0.03


@pytest.mark.parametrize(("right", "wrong"), [(4, 0), (6, 2), (20, 30)])
def test_matches_give_the_pose(right, wrong):
    mesh, random = ww.Mesh(*prism("house")), np.random.default_rng(right)
    points, truth = mesh.samples(right + wrong)[0], random_pose(random, mesh.vertices)
    pixels = project(points, *truth) + random.normal(0, 0.3, (len(points), 2))
    pixels[random.permutation(len(points))[:wrong]] = random.uniform(100, 400, (wrong, 2))
    assert_near(mesh.pose_from_matches(BLANK, points, pixels, FOCAL), *truth)


@pytest.mark.parametrize("count", [0, 3, 10, 300])
def test_random_matches_give_none(count):
    mesh, random = ww.Mesh(*prism("house")), np.random.default_rng(0)
    points, pixels = random.uniform(0, 40, (count, 3)), random.uniform(0, 480, (count, 2))
    assert mesh.pose_from_matches(BLANK, points, pixels, FOCAL) is None
