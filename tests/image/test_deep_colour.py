"""PNG and TIFF files of over 8 bits, and TIFF's other ways to store a picture, none written by Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from pictures import encoded, textured
from PIL import Image

from whatwhere.astrometry.star_detection import brightness
from whatwhere.errors import ImageError
from whatwhere.image import load, load_mask
from whatwhere.image.io.decoding import Decoder, upright_size

RGB = textured(4, 70, 50)
RGB[0, :2] = [[0], [255]]
GREY = RGB[..., 1]
DISC = np.hypot(*(np.indices(GREY.shape) - 25.0)) < 20
ALPHA = DISC * np.uint8(255)
CHANNELS = {
    "grey": GREY,
    "grey, alpha": np.dstack([GREY, ALPHA]),
    "RGB": RGB,
    "RGBA": np.dstack([RGB, ALPHA]),
}


def widened(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)


def png(values, **chunks):
    height, width, channels = np.atleast_3d(values).shape
    header = struct.pack(">IIBB3x", width, height, 16, (0, 4, 2, 6)[channels - 1])
    rows = values.astype(">u2").reshape(height, -1).view(np.uint8)
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)  # by the row above
    file = b"\x89PNG\r\n\x1a\n"
    for name, data in {
        "IHDR": header,
        **chunks,
        "IDAT": zlib.compress(filtered.tobytes()),
        "IEND": b"",
    }.items():
        body = name.encode() + data
        file += struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))
    return file


def tiff(values, **options):
    defaults = {"photometric": "rgb" if values.ndim == 3 else "minisblack"}
    if values.shape[2:] == (4,):
        defaults["extrasamples"] = ["unassalpha"]
    if options.get("planarconfig") == "separate":
        values = np.moveaxis(values, 2, 0)
    tifffile.imwrite(file := io.BytesIO(), values, **defaults | options)
    return file.getvalue()


def assert_same(file, pixels, tolerance=0):
    for colour in False, True:
        picture, expected = load(file, colour=colour), load(pixels, colour=colour)
        np.testing.assert_allclose(picture.pixels, expected.pixels, atol=tolerance)
        np.testing.assert_array_equal(picture.mask, expected.mask)
        assert picture.size == expected.size


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("channels", CHANNELS)
def test_any_depth_in_a_png(channels, bits):
    assert_same(png(widened(CHANNELS[channels], bits)), CHANNELS[channels], tolerance=1)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("channels", ["grey", "RGB", "RGBA"])
def test_any_depth_in_a_tiff(channels, bits):
    assert_same(tiff(widened(CHANNELS[channels], bits)), CHANNELS[channels], tolerance=1)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("packing", [{}, {"compression": "zlib", "predictor": True}])
@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 7, "bigtiff": True}, {"tile": (32, 32)}])
@pytest.mark.parametrize("channels", [3, 4])
def test_every_bit_of_any_layout_of_a_tiff(order, planes, packing, layout, channels, tmp_path):
    values = np.random.default_rng(0).integers(0, 65536, (50, 70, channels), np.uint16)
    (tmp_path / "deep").write_bytes(tiff(values, byteorder=order, planarconfig=planes, **packing, **layout))
    with Decoder(tmp_path / "deep") as decoder:
        np.testing.assert_array_equal(decoder.decode()[0], values)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_colour_is_turned_once(orientation):
    exif, stored = Image.Exif(), widened(RGB, 10)
    exif[274] = orientation
    upright = encoded(RGB, exif=exif)
    assert_same(png(stored, eXIf=exif.tobytes()[6:]), upright)
    for planes in "contig", "separate":
        assert_same(tiff(stored, planarconfig=planes, extratags=[(274, "H", 1, orientation)]), upright)


def test_bands_of_deep_colour_join():
    tall = np.tile(RGB, (90, 1, 1))
    assert_same(png(widened(tall, 10)), tall)


def test_deep_transparency_in_its_other_forms():
    keyed = np.where(DISC[..., None], widened(RGB, 10), 65535)
    assert_same(png(keyed, tRNS=b"\xff" * 6), CHANNELS["RGBA"])
    straight = np.dstack([RGB, ALPHA // 2])
    premultiplied = widened(straight * np.dstack([ALPHA // 2 / 255] * 3 + [np.ones(DISC.shape)]), 16)
    assert_same(tiff(premultiplied, extrasamples=["assocalpha"]), straight, tolerance=1)


def test_a_label_of_one_in_deep_colour_is_not_zero():
    np.testing.assert_array_equal(load_mask(png(DISC[..., None] * [0, 0, 1]), load(RGB)), DISC)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("negative", [~GREY, widened(~GREY, 12), widened(~GREY, 16), ~GREY / np.float32(255)])
def test_zero_may_be_white(negative, compression, order):
    file = tiff(negative, photometric="miniswhite", compression=compression, byteorder=order)
    assert_same(file, GREY)
    np.testing.assert_array_equal(load_mask(file, load(GREY)), GREY > 0)
    np.testing.assert_array_equal(brightness(file)[0], GREY)


def with_preview(path, **options):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB[::5, ::5], subfiletype=1, **options)
        file.write(RGB)
    return path


def test_a_preview_is_never_taken_for_the_picture(tmp_path):
    assert_same(with_preview(tmp_path / "scan.tif"), RGB)
    assert upright_size(tmp_path / "scan.tif") == (70, 50)
    assert_same(tiff(RGB, subfiletype=1), RGB)
    for read in load, upright_size:
        with pytest.raises(ImageError, match=r"raw\.dng: only a preview .* raw file"):
            read(with_preview(tmp_path / "raw.dng", subifds=1))


def test_a_huge_tile_in_a_small_picture_is_refused():
    file = tiff(GREY, tile=(80, 80), compression="zlib", byteorder="<")
    for tag in 322, 323:
        file = file.replace(struct.pack("<HHII", tag, 4, 1, 80), struct.pack("<HHII", tag, 4, 1, 16000))
    with pytest.raises(ImageError, match="tiles are far larger"):
        load(file)
