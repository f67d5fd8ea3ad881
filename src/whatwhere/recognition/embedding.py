"""What the networks make of a view, and of a part of a photo, so that the two can be compared.

A catalog stores a view's `Embedding` as it is, and reads nothing into it.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.geometry.points import box_of
from whatwhere.image import load
from whatwhere.recognition.reference import Reference
from whatwhere.storage import decode_arrays, encode_arrays

if TYPE_CHECKING:
    from whatwhere.recognition.cell_grids import CellGrid, LightTemplate

#: Raise this whenever `embed` changes. Catalogs then embed their pictures again.
EMBEDDING_VERSION = 2
#: A vector is DINOv2's class token, and then the mean of MobileNetV3's cells.
CLASS_SIZE = 384
VECTOR_SIZE = CLASS_SIZE + 64
VECTOR_SCALE = 400

_TEMPLATE_CELLS = 20, 32, 50  # The grid itself is a fourth size.
_LIGHT_SHARE = 0.2  # of a vector's squared length
_CELL_SCALE = 250  # A unit vector's parts fit a byte at this scale.


class Embedding(NamedTuple):
    vector: NDArray[np.int8]  # (VECTOR_SIZE,), a unit vector times VECTOR_SCALE
    details: bytes  # under 29 KB


class ViewAppearance(NamedTuple):
    """The `details` of an embedding, ready for use."""

    grid: "CellGrid"
    templates: list["LightTemplate"]  # from the smallest to the largest
    box: tuple[float, float, float, float]  # around the object, in the stored picture
    keypoints: int
    blankness: float
    is_cut_out: bool  # whether it has a shape of its own on a plain or transparent background


def embed(reference: Reference) -> Embedding:
    """Describe the object in a stored picture, without its margin."""
    from whatwhere.recognition import cell_grids

    picture = Image.fromarray(load(reference.stored.jpeg, colour=True).pixels)
    mask = Image.new("L", picture.size)
    ImageDraw.Draw(mask).polygon((reference.outline + 0.5).ravel().tolist(), 255)
    box = box_of((reference.outline + 0.5).clip(0, picture.size))
    if box[0] == box[2] or box[1] == box[3]:  # A mask of one thin line has no outline with an area.
        box = 0, 0, *picture.size

    def cut(cells: int) -> tuple[Image.Image, Image.Image]:
        size = cell_grids.size_for((box[2] - box[0]) / (box[3] - box[1]), cells)
        crop = picture.resize(size, Image.Resampling.BICUBIC, box)
        return crop, mask.resize(size, Image.Resampling.BOX, box)

    crop, covered = cut(cell_grids.GRID_CELLS)
    grid, token = cell_grids.describe(crop, covered, with_class=True)
    blankness = cell_grids.blankness(crop, grid.light.weights)
    facts = (
        *np.subtract(box, 0.5),
        len(reference.features),
        blankness,
        not reference.template.is_rectangular,
    )
    arrays: dict[str, NDArray] = {"dino": _quantised(grid.dino), "hues": grid.hues.astype(np.float16)}
    arrays["facts"] = np.array(facts, np.float32)
    templates = [cell_grids.light_template(*cut(cells)) for cells in _TEMPLATE_CELLS]
    for at, template in enumerate([*templates, grid.light]):
        arrays |= {
            f"cells{at}": _quantised(template.cells),
            f"weights{at}": template.weights.astype(np.float16),
        }
    vector = np.rint(vector_of(grid, token) * VECTOR_SCALE).clip(-127, 127).astype(np.int8)
    return Embedding(vector, b"".join(encode_arrays(arrays)))


def vector_of(grid: "CellGrid", token: NDArray[np.float32]) -> NDArray[np.float32]:
    """One unit vector for a whole picture."""
    parts = (
        (token, 1 - _LIGHT_SHARE),
        (np.einsum("rc,rcd->d", grid.light.weights, grid.light.cells), _LIGHT_SHARE),
    )
    return np.concatenate(
        [part * (math.sqrt(share) / (float(np.linalg.norm(part)) + 1e-9)) for part, share in parts]
    )


@lru_cache(maxsize=256)
def appearance_of(details: bytes) -> ViewAppearance:
    from whatwhere.recognition.cell_grids import CellGrid, LightTemplate

    arrays: dict[str, NDArray] = {
        name: values.astype(np.float32) for name, values in decode_arrays(details).items()
    }
    templates = [
        LightTemplate(arrays[f"cells{at}"] / _CELL_SCALE, arrays[f"weights{at}"])
        for at in range(len(_TEMPLATE_CELLS) + 1)
    ]
    left, top, right, bottom, keypoints, blankness, is_cut_out = arrays["facts"].tolist()
    grid = CellGrid(arrays["dino"] / _CELL_SCALE, templates[-1], arrays["hues"])
    return ViewAppearance(
        grid, templates, (left, top, right, bottom), int(keypoints), blankness, bool(is_cut_out)
    )


def _quantised(cells: NDArray[np.float32]) -> NDArray[np.int8]:
    return np.rint(cells * _CELL_SCALE).clip(-127, 127).astype(np.int8)
