"""One memory budget for the pictures that all threads work on."""

import threading
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, TypeAlias

from PIL import Image

Job: TypeAlias = Literal["search", "neural search", "model"]

DUPLICATES_BYTES = 100_000_000  # A search for duplicates keeps its latest pictures decoded.
PENDING_VIEW_BYTES = 1_000_000  # A bulk add holds each described picture until it commits them.
# A decoder's peak, for its format's costliest variant. A JPEG is decoded at a reduced size, but a progressive
# one keeps all its coefficients. The other formats are decoded whole, and most are then copied.
_BYTES_PER_PIXEL = {"JPEG": 8, "WEBP": 14, "AVIF": 18, "HEIF": 18, "JPEG2000": 30}
_OTHER_BYTES_PER_PIXEL = 16  # 16-bit RGBA
_FILE_COPIES = 3  # The service holds the file, and some decoders copy it twice.
# Pyramids and keypoints grow with the picture, up to the size to which a search reduces it.
_MIN_SEARCH_BYTES = 50_000_000
_MAX_SEARCH_BYTES = 200_000_000
_SEARCH_BYTES_PER_PIXEL = 10
_NETWORK_BYTES = 135_000_000  # MobileNetV3's maps of 1280 x 800 pixels
_MODEL_BYTES_PER_PIXEL = 16  # Some models work on the whole picture.
_BYTES_PER_CSV_BYTE = 60
_BYTES_PER_XML_BYTE = 10
_PILLOW_BLOCK_BYTES = 64 * 2**20


def estimate_memory(file_format: str | None, pixels: int, file_bytes: int, job: Job = "search") -> int:
    """The most bytes that decoding and searching a picture should take. The format has Pillow's name."""
    decoding = pixels * _BYTES_PER_PIXEL.get(file_format or "", _OTHER_BYTES_PER_PIXEL)
    searching = min(_MIN_SEARCH_BYTES + pixels * _SEARCH_BYTES_PER_PIXEL, _MAX_SEARCH_BYTES)
    networks = 0 if job == "search" else _NETWORK_BYTES
    maps = pixels * _MODEL_BYTES_PER_PIXEL if job == "model" else 0
    return _FILE_COPIES * file_bytes + decoding + searching + networks + maps


def estimate_list_memory(file: IO[bytes]) -> int:
    """The bytes that reading a product list should take. The file is left at its start."""
    try:
        with zipfile.ZipFile(file) as book:
            return _BYTES_PER_XML_BYTE * sum(
                part.file_size for part in book.infolist() if ".xml" in part.filename
            )
    except zipfile.BadZipFile:
        return _BYTES_PER_CSV_BYTE * file.seek(0, 2)
    finally:
        file.seek(0)


def return_freed_pixels() -> None:
    """Have the process give the memory of a large picture back to the system when it is freed.

    glibc maps and unmaps only blocks of over 32 MiB. It keeps Pillow's usual ones of 16 MiB in an arena for
    each thread, so every thread would in time hold a large picture's memory outside the budget.
    """
    Image.core.set_block_size(_PILLOW_BLOCK_BYTES)  # type: ignore[attr-defined]


class MemoryBudget:
    """A semaphore that counts bytes.

    Attributes
    ----------
    total, reserved : int
        The bytes of the budget, and those that running jobs hold.
    """

    def __init__(self, total: int) -> None:
        self.total, self.reserved = total, 0
        self._released = threading.Condition()
        # A job keeps this lock while it waits, so that a stream of small jobs cannot starve a large one.
        self._turnstile = threading.Lock()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free, and hold them for the block. It must not exceed `total`."""
        with self._turnstile, self._released:
            self._released.wait_for(lambda: self.reserved + size <= self.total)
            self.reserved += size
        try:
            yield
        except Exception as error:
            _clear_tracebacks(error)
            raise
        finally:
            with self._released:
                self.reserved -= size
                self._released.notify()


def _clear_tracebacks(error: BaseException | None) -> None:
    """A traceback's local variables would keep a half-decoded picture until the next garbage collection."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
