import numpy as np
from pictures import textured
from solid_scenes import FOCAL, photograph, prism, random_pose

import whatwhere as ww


def results():
    (vertices, faces), random = prism("wedge"), np.random.default_rng(1)
    photo = photograph(random, vertices, faces, *random_pose(random, vertices), textured(1))
    return {"corners": ww.Mesh(vertices, faces).locate(photo, FOCAL).project(vertices)}
