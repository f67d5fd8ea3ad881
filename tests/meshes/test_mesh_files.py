from contextlib import suppress

import numpy as np
import pytest
from altered_texts import damaged

import whatwhere as ww

TRIANGLES = [[[0, 0, 0], [1.5, 0, 0], [0, 2, 0]], [[0, 0, 0], [1.5, 0, 0], [0, 0, -1]]]
POINTS = "0 0 0\n1.5 0 0\n0 2 0\n0 0 -1\n"
FACETS = ("".join("vertex {} {} {}\n".format(*corner) for corner in each) for each in TRIANGLES)
TEXTS = {
    "obj": "v 0 0 0\nv 1.5 0 0\nv 0 2 0\nv 0 0 -1\nv 7 7 7\n# Würfel\nf 1 2 3\nf 1 2 4\n",
    "off": f"OFF\n# Würfel\n4 2 0\n{POINTS}3 0 1 2\n3 0 1 3\n",
    "ply": "ply\nformat ascii 1.0\ncomment Würfel\nelement vertex 4\n"
    + "".join(f"property float {axis}\n" for axis in "xyz")
    + f"element face 2\nproperty list uchar int vertex_indices\nend_header\n{POINTS}3 0 1 2\n3 0 1 3\n",
    "stl": "solid Würfel\n"
    + "".join(f"facet normal 0 0 0\nouter loop\n{each}endloop\nendfacet\n" for each in FACETS)
    + "endsolid Würfel\n",
}
SAVINGS = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "tabs and an indent": lambda text: text.replace(" ", "\t").replace("\nv\t1.5", "\n  v\t1.5").encode(),
}


def load(tmp_path, kind, content):
    (tmp_path / f"part.{kind}").write_bytes(content)
    return ww.Mesh.load(tmp_path / f"part.{kind}")


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", TEXTS)
def test_text_from_any_system_gives_the_same_faces(tmp_path, kind, saving):
    assert load(tmp_path, kind, SAVINGS[saving](TEXTS[kind])).triangles.tolist() == TRIANGLES


@pytest.mark.parametrize("kind", ["off", "ply"])
def test_a_file_with_fewer_faces_than_it_states_is_refused(tmp_path, kind):
    with pytest.raises(ww.ModelError, match="damaged"):
        load(tmp_path, kind, TEXTS[kind].removesuffix("3 0 1 3\n").encode())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [*TEXTS, "binary.ply", "binary.stl", "glb"])
def test_a_damaged_file_is_refused_or_gives_a_sound_mesh(tmp_path, kind):
    load(tmp_path, "obj", TEXTS["obj"].encode()).save(saved := tmp_path / f"saved.{kind}")
    for content in damaged(TEXTS[kind].encode() if kind in TEXTS else saved.read_bytes()):
        with suppress(ww.ModelError):
            mesh = load(tmp_path, kind, content)
            assert np.isfinite([mesh.size, *mesh.normals.flat, *mesh.edges.normals.flat]).all()
