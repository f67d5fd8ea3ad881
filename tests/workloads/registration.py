import numpy as np
from pictures import corners_of, place, textured

import whatwhere as ww


def results():
    a, b = textured(1, 163, 131), textured(2, 201, 173)
    place(b, a, corners_of(a) + np.array([[20.3, 11.1], [14.6, 19.2], [9.4, 17.7], [16.2, 25.5]]))
    registration = ww.register(a, b)
    return {"outline": 5 * registration.outline, "difference": np.mean(registration.difference())}
