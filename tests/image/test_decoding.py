"""File formats, and files that cannot be read."""

import io
import struct
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from pictures import encoded, textured
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from whatwhere.errors import ImageError
from whatwhere.image import load

RGB = textured(1, 160, 96)
GREY = np.asarray(Image.fromarray(RGB).convert("L"))


def heic(**options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(file, quality=90, **options)
    return file.getvalue()


def difference(picture):
    return np.abs(picture.pixels.astype(int) - GREY).mean()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "PPM", "JPEG2000"])
def test_content_decides_the_format(file_format, tmp_path):
    path = tmp_path / "Grüße שלום 书.JPG"
    path.write_bytes(encoded(RGB, file_format, **({} if file_format == "TIFF" else {"quality": 95})))
    for image in path, str(path), path.read_bytes(), bytearray(path.read_bytes()):
        assert difference(load(image)) < 3


def test_heic_is_read_without_being_registered(monkeypatch):
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)  # A peer's import may have done so.
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])
    assert difference(load(heic())) < 3
    assert "HEIF" not in Image.OPEN


def test_heic_is_turned_once():
    exif = Image.Exif()
    exif[274] = 6
    picture = load(heic(exif=exif.tobytes()))
    assert picture.size == (96, 160)
    assert np.abs(picture.pixels.astype(int) - np.rot90(GREY, -1)).mean() < 3


def test_heic_without_its_decoder_says_what_to_install(monkeypatch):
    file = heic()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"HEIC.*pip install 'whatwhere\[heic\]'"):
        load(file)


@pytest.mark.parametrize(
    ("file_format", "second"), [("GIF", ~GREY), ("TIFF", ~GREY), ("MPO", GREY[::4, ::4])]
)
def test_only_the_first_frame_is_read(file_format, second):
    options = {"quality": 98} if file_format == "MPO" else {}
    file = encoded(GREY, file_format, save_all=True, append_images=[Image.fromarray(second)], **options)
    assert difference(load(file)) < 1


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.6])
@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated)")
def test_a_cut_file_is_refused_by_name(file_format, kept, tmp_path):
    file, path = encoded(RGB, file_format), tmp_path / "cut.jpg"
    path.write_bytes(file[: int(kept * len(file))])
    with pytest.raises(ImageError, match=r"cut\.jpg: \w"):
        load(path, max_side=20)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("absent.jpg", "absent.jpg: No such file"),
        (b"", "empty"),
        (b"plain text", "not a picture"),
        (None, "an image is a path"),
        (np.zeros((0, 5)), "no pixels"),
        (np.zeros((3, 8, 8)), "channels last"),
        (np.zeros((8, 8), complex), "complex"),
    ],
)
def test_errors_give_the_cause(image, cause):
    with pytest.raises(ImageError, match=cause):
        load(image)


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_damaged_exif_is_ignored():
    assert difference(load(encoded(RGB, "JPEG", quality=95, dpi=(72, 72), exif=b"Exif\0\0nonsense"))) < 3


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "AVIF", "BMP", "JPEG2000"])
def test_pillows_pixel_limit_neither_applies_nor_changes(file_format, monkeypatch):
    file = encoded(RGB, file_format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with warnings.catch_warnings(action="error"):
        assert load(file).size == (160, 96)
    assert Image.MAX_IMAGE_PIXELS == 1000
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(file))


@pytest.mark.filterwarnings("error")
def test_pillows_pixel_limit_does_not_apply_to_bands(monkeypatch):
    file = encoded(np.full((1500, 1500), 9, np.uint16))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert (load(file, max_side=100).pixels == 9).all()


def test_pillows_pixel_limit_guards_other_threads_meanwhile(monkeypatch):
    file, outcomes, read = encoded(RGB), [], JpegImageFile._open

    def read_while_another_thread_opens(self):
        with ThreadPoolExecutor(1) as pool:
            outcomes.append(pool.submit(Image.open, io.BytesIO(file), formats=["PNG"]).exception())
        read(self)

    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(JpegImageFile, "_open", read_while_another_thread_opens)
    load(encoded(RGB, "JPEG"))
    assert list(map(type, outcomes)) == [Image.DecompressionBombError]


@pytest.mark.filterwarnings("error")
def test_a_phones_largest_photo_loads_quietly():
    file = encoded(Image.new("L", (16320, 12240), 90), "JPEG")
    assert load(file, max_side=1024, min_side=640).size == (16320, 12240)


def test_our_pixel_limit_is_checked_before_decoding():
    file = encoded(GREY, "JPEG").replace(struct.pack(">HH", 96, 160), struct.pack(">HH", 40_000, 50_000), 1)
    with pytest.raises(ImageError, match="50,000 x 40,000 is over the limit"):
        load(file)
