"""Reading and writing video files, through PyAV."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.errors import ImageError, WhatwhereError, needs_extra
from whatwhere.image.io.orientation import nearest_orientation
from whatwhere.storage import whole_file

_TICK = Fraction(1, 60_000)  # seconds
_USUAL_RATE = 30


class VideoFrame(NamedTuple):
    """Upright RGB `pixels`, shown `time` seconds after the first of about `total` frames."""

    pixels: NDArray[np.uint8]
    time: float
    total: int


def read_frames(path: Path) -> Generator[VideoFrame, None, None]:
    """Each frame as a player shows it. Raises `ImageError` if there is none, or the file is damaged."""
    av, time, start = _av(), None, None
    # PyAV 18, the last for Python 3.11, fails on tags that are not UTF-8. Later ones lack the option.
    lenient = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
    try:
        # FFmpeg would take some names for addresses, and follow those in a playlist.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, **lenient) as file:
            cover_art = av.stream.Disposition.attached_pic
            stream = next((each for each in file.streams.video if not each.disposition & cover_art), None)
            if stream is None:
                raise ImageError(f"{path}: there is no video in this file")
            rate = float(stream.guessed_rate or _USUAL_RATE)
            total = stream.frames or round((file.duration or 0) / av.time_base * rate)
            converter = av.video.reformatter.VideoReformatter()
            for frame in file.decode(stream):
                start = (frame.time or 0.0) if start is None else start
                stamp = (frame.time or 0.0) - start
                # A stamp may be missing, or jump back where clips were joined.
                time = stamp if time is None or stamp > time else time + 1 / rate
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                pixels = converter.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
                yield VideoFrame(_upright(pixels, frame), time, total)
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else f"damaged, or no video ({error.strerror})"
        raise ImageError(f"{path}: {cause}") from error
    if time is None:
        raise ImageError(f"{path}: the video has no frames")


@contextmanager
def writing(path: Path, comment: str = "") -> Iterator[Callable[[Image.Image, float], None]]:
    """Yield a function that adds a picture, with its time, to an MP4 file that appears once it is whole."""
    av, last_tick = _av(), -1

    def write(picture: Image.Image, time: float) -> None:
        nonlocal last_tick
        if last_tick < 0:  # Players want even sides.
            encoder = stream.codec_context
            encoder.width, encoder.height = (side + side % 2 for side in picture.size)
        frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
        frame.pts = last_tick = max(round(time / _TICK), last_tick + 1)
        frame.time_base = _TICK
        file.mux(stream.encode(frame))

    try:
        with whole_file(path) as target, av.open(target, "w", format="mp4") as file:
            file.metadata["comment"] = comment
            codec = "libx264" if "libx264" in av.codecs_available else "mpeg4"
            stream = file.add_stream(codec, _USUAL_RATE, {"preset": "veryfast", "bf": "0"}, time_base=_TICK)
            yield write
            file.mux(stream.encode())
    except (av.FFmpegError, OSError) as error:
        raise WhatwhereError(f"{path}: cannot save the video: {error.strerror}") from error


def _upright(pixels: NDArray[np.uint8], frame: Any) -> NDArray[np.uint8]:
    """Apply the frame's display matrix. Its `rotation` alone cannot tell a mirror image from a rotation."""
    try:
        # The frame's own `side_data` would tie it into a cycle, and so keep its pixels in memory.
        matrix = _av().sidedata.sidedata.SideDataContainer(frame).get("DISPLAYMATRIX")
        entries = (1, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist()
    except ValueError:  # PyAV lists none of a frame's side data if one kind is newer than itself.
        cosine, sine = np.cos(np.radians(frame.rotation)), np.sin(np.radians(frame.rotation))
        entries = cosine, -sine, sine, cosine
    turn = nearest_orientation(*entries)
    # Pillow turns a colour picture faster than NumPy copies a turned view.
    return pixels if turn.method is None else np.asarray(turn.apply(Image.fromarray(pixels)))


def _av() -> Any:
    with needs_extra("video", "a video"):
        import av
    return av
