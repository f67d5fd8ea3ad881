import numpy as np
from pictures import textured

from whatwhere.keypoints.gloh import gloh
from whatwhere.keypoints.harris import harris, harris_response
from whatwhere.keypoints.harris_laplace import harris_laplace
from whatwhere.keypoints.laplacian_of_gaussian import laplacian_of_gaussian
from whatwhere.keypoints.raw_patches import patches
from whatwhere.keypoints.sift import sift
from whatwhere.keypoints.surf import surf


def results():
    picture = textured(1, 101, 91)
    points = [[30.3, 40.6], [71.2, 22.7], [0, 0], [100, 90], [-40, 300], [55.1, 60.4], [12.4, 70.2]]
    found = {"response": np.cbrt(harris_response(picture)), "thin": np.cbrt(harris_response(picture[:9, :3]))}
    for detect in harris, harris_laplace, laplacian_of_gaussian, surf:
        best = detect(picture, 5)
        found[detect.__name__] = np.sort(np.column_stack([best.points, best.scales]), axis=0)
    for describe in patches, sift, gloh, surf:
        found[f"{describe.__name__} angles"] = 5 * np.cos(describe(picture, keypoints=points[:2]).angles)
        found[f"{describe.__name__} values"] = (
            describe(picture, keypoints=points, orient=False).descriptors / 8
        )
    return found
