"""Short clips with known truth."""

from fractions import Fraction
from functools import cache

import numpy as np
from pictures import corners_of, place, textured

import whatwhere as ww

COVERS = {label: textured(seed, 160, 120) for seed, label in enumerate(["a", "b", "unknown"])}


@cache
def two_covers():
    catalog = ww.Catalog()
    for label in "ab":
        catalog.add(COVERS[label], label=label)
    return catalog


@cache
def _background():
    return textured(9, 640, 360) // 2 + 40


def corners_at(x, y, angle=0.0):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (corners_of(COVERS["a"]) - (79.5, 59.5)) @ turn + (x, y)


def frame_with(*shown):
    """Each cover is ``(label, x, y)``, and perhaps an angle. Later ones lie on top."""
    frame = _background().copy()
    for label, *where in shown:
        place(frame, COVERS[label], corners_at(*where))
    return frame


def write_clip(path, frames, milliseconds, degrees=0):
    """Stored turned, so that a player must turn it anticlockwise by `degrees`."""
    import av

    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "ultrafast"}, time_base=Fraction(1, 1000))
        stream.codec_context.height, stream.codec_context.width = np.rot90(frames[0], degrees // 90).shape[:2]
        if degrees:
            stream.set_display_rotation(degrees)
        for pixels, stamp in zip(frames, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(np.rot90(pixels, -degrees // 90).copy(), "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path
