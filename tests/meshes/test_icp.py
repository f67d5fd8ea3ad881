import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes
from solid_scenes import degrees_between, lumpy_volume, measure, prism

import whatwhere as ww
from whatwhere.meshes.marching_cubes import surface_of


@pytest.fixture(scope="module")
def body():
    return ww.Mesh.from_slices(lumpy_volume(0), level=0.5)


@pytest.mark.parametrize("flatness", [1, 0])
def test_procrustes_agrees_with_scipy_and_never_mirrors(flatness):
    random = np.random.default_rng(0)
    source, other = random.normal(size=(2, 9, 3)) * [1, 1, flatness]
    for target in other, source * [-1, 1, 1]:
        expected = Rotation.align_vectors(target - target.mean(axis=0), source - source.mean(axis=0))[0]
        np.testing.assert_allclose(ww.procrustes(source, target)[:3, :3], expected.as_matrix(), atol=1e-9)
    matrix = ww.procrustes(source, 2.5 * expected.apply(source) + 7, scale=True)
    np.testing.assert_allclose(matrix[:3], np.column_stack([2.5 * expected.as_matrix(), [7] * 3]), atol=1e-9)
    with pytest.raises(ww.ArgumentError, match="one line"):
        ww.procrustes(source * [1, 0, 0], source)


@pytest.mark.parametrize(("count", "part"), [(50, 1), (3000, 1), (200, 0.3)])
def test_points_on_all_or_part_of_a_body_place_it(body, count, part):
    points, rotation, translation = measure(
        np.random.default_rng(count), body.vertices, body.faces, count, part
    )
    fit = body.register(points)
    assert degrees_between(fit.matrix[:3, :3], rotation) < 1 and not fit.is_ambiguous
    np.testing.assert_allclose(
        fit.matrix[:3] @ [*body.centre, 1], rotation @ body.centre + translation, atol=0.15
    )
    assert fit.inliers[count // 10 :].mean() > 0.95 and fit.inliers[: count // 10].mean() < 0.3
    assert fit.error == pytest.approx(0.001 * body.size, rel=0.35)


def test_a_symmetric_part_is_ambiguous_unless_a_start_decides():
    box = trimesh.creation.box((30, 40, 60))
    mesh = ww.Mesh(box.vertices, box.faces)
    points, rotation, translation = measure(np.random.default_rng(0), mesh.vertices, mesh.faces, 200, 1)
    assert mesh.register(points).is_ambiguous
    touched = mesh.vertices[:4] @ rotation.T + translation + np.random.default_rng(0).normal(0, 2, (4, 3))
    fit = mesh.register(points, ww.procrustes(mesh.vertices[:4], touched))
    assert degrees_between(fit.matrix[:3, :3], rotation) < 0.2 and not fit.is_ambiguous


def test_another_shape_or_unit_does_not_fit(body):
    points = measure(np.random.default_rng(0), *prism("steps"), 200, 1)[0]
    own = measure(np.random.default_rng(0), body.vertices, body.faces, 200, 1)[0]
    assert [body.register(each) for each in (points, own * 1000, own / 1000)] == [None] * 3


@pytest.mark.parametrize("form", ["array", "folder", "pages", "dark"])
def test_slices_of_a_hollow_ellipsoid_give_its_outer_surface(form, tmp_path):
    z, y, x = np.indices((14, 40, 50))
    radii = np.sqrt(((x - 24) / 20) ** 2 + ((y - 20) / 15) ** 2 + ((z - 6) / 5) ** 2)
    slices = volume = (100 + 3000 * ((1 - radii) * 4 + 0.5).clip(0, 1) * (radii > 0.3)).astype(np.uint16)
    volume[0, 3, 3] = 3000  # a speck
    pages = list(map(Image.fromarray, volume))
    if form == "folder":
        for number, page in enumerate(pages):
            page.save((slices := tmp_path) / f"slice{number}.png")
    elif form == "pages":
        pages[0].save(slices := tmp_path / "stack.tif", save_all=True, append_images=pages[1:])
    elif form == "dark":
        slices = -volume.astype(float)
    mesh = ww.Mesh.from_slices(slices, spacing=(0.5, 0.5, 2))
    np.testing.assert_allclose(
        np.linalg.norm((mesh.vertices - [12, 10, 12]) / [10, 7.5, 10], axis=1), 1, atol=0.06
    )


def test_slabs_join_into_one_closed_surface_and_are_reported():
    volume, told = lumpy_volume(2, 80), []
    vertices, faces = surface_of(volume, 1, 0.5, lambda *step: told.append(step))
    whole = marching_cubes(volume, 0.5)
    assert trimesh.Trimesh(vertices, faces, process=False).is_watertight
    assert KDTree(whole[0][:, ::-1]).query(vertices)[0].max() < 1e-3 and len(faces) == len(whole[1])
    assert told[79] == (80, 80) and told[-1][0] == told[-1][1] > 2


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "OFF", "glb"])
def test_a_mesh_survives_its_file_and_a_damaged_one_is_named(suffix, tmp_path):
    mesh, file = ww.Mesh(*prism("arrow")), tmp_path / f"part.{suffix}"
    mesh.save(file)
    np.testing.assert_allclose(ww.Mesh.load(file).triangles, mesh.triangles, atol=1e-4)
    file.write_bytes(file.read_bytes()[:40])
    with pytest.raises(ww.ModelError, match="part"):
        ww.Mesh.load(file)
