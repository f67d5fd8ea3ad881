import numpy as np
from draws import costly
from pictures import place, textured
from silhouettes import blob, drawn, posed
from solid_scenes import FOCAL, OUTLINES, photograph, prism, random_pose

import whatwhere as ww
from whatwhere.meshes.visibility import visible_edges


@costly(draws=3)
def plain_objects(draw):
    shape = drawn(posed(blob(1), scale=draw.whole(60, 90)))
    scene = textured(9, draw.whole(191, 225), draw.whole(177, 211))
    cut_out = np.dstack([np.full((*shape.shape, 3), (250, 20, 200), np.uint8), shape])
    place(scene, cut_out, [[40, 10], [190, 40], [170, 175], [10, 160]])
    catalog = ww.Catalog()
    catalog.add(draw.laid_out(shape), label="blob")
    (found,) = catalog.find(draw.laid_out(scene))
    assert catalog.find(draw.picture(50, least=16)) == []
    return {"corners": found.corners / 3, "score": found.score}


@costly(draws=3)
def solids(draw):
    (vertices, faces), random = prism(list(OUTLINES)[draw.number % len(OUTLINES)]), np.random.default_rng(1)
    photo = photograph(random, vertices, faces, *random_pose(random, vertices), textured(1))
    x, y = draw.whole(0, 17), draw.whole(0, 17)
    camera = FOCAL, FOCAL, (photo.shape[1] - 1) / 2 - x, (photo.shape[0] - 1) / 2 - y
    mesh = ww.Mesh(draw.laid_out(vertices), draw.laid_out(faces))
    return {
        "corners": mesh.locate(draw.laid_out(photo[y:, x:]), camera).project(vertices),
        "in clutter": mesh.locate(draw.picture(50), FOCAL) is None,
    }


def hidden_edges(draw):
    """Of a heap of triangles, which may reach almost to the camera."""
    count = draw.count(65, 1)
    mesh = ww.Mesh(draw.floats(3 * count, 3, low=-1, dtype=float), np.arange(3 * count).reshape(-1, 3))
    camera, distance = np.diag([FOCAL, FOCAL, 1.0]), draw.choice(1.0, 1.01, 3, 1e4)
    pose = ww.Pose(np.eye(3), np.array([0, 0, distance]), camera, mesh.size)
    return {"points": 100 * visible_edges(mesh, pose, draw.whole(1, 130)).points}
