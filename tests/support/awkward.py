"""One grey picture in the many forms in which files come, and files that hold no usable picture."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
from pictures import encoded, textured
from PIL import ExifTags, Image, ImageFilter

#: How to store a picture so that each EXIF orientation sets it upright.
_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
#: What file managers leave in folders.
LITTER = {"._photo.jpg": b"\0\5\26\7" * 1024, ".DS_Store": b"\0\0\0\1Bud1", "Thumbs.db": b"\xd0\xcf\x11\xe0"}


def grey(picture):
    """With one black and one white pixel, so that a form which is stretched to its range loses nothing."""
    pixels = np.array(Image.fromarray(picture).convert("L"))
    pixels[0, :2] = 0, 255
    return pixels


def _turned(orientation, file_format, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return lambda image: encoded(image.transpose(_STORED[orientation]), file_format, exif=exif, **options)


def _scaled(white, dtype, file_format, black=0):
    def save(image):
        values = black + np.asarray(image) * ((white - black) / 255)
        return encoded((values if dtype == "f4" else values.round()).astype(dtype), file_format)

    return save


def _shuffled(image):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    indexed = Image.fromarray(np.argsort(order).astype(np.uint8)[np.asarray(image)])
    indexed.putpalette(order.repeat(3).tobytes())
    return indexed


def _frames(file_format, shrunk=1, **options):
    def save(image):
        second = image.rotate(180).reduce(shrunk)
        return encoded(image, file_format, save_all=True, append_images=[second], **options)

    return save


def _ink(image):
    return Image.merge(
        "CMYK", [*[Image.new("L", image.size)] * 3, Image.eval(image, lambda tone: 255 - tone)]
    )


def _with_nan(image):
    values = np.asarray(image, np.float32) / 255
    values[1, :3] = np.nan
    return encoded(values, "TIFF")


def _heic(image):
    pillow_heif.from_pillow(image.convert("RGB")).save(file := io.BytesIO(), quality=90, enc_params=_HASTY)
    return file.getvalue()


_HASTY = {"preset": "ultrafast"}

#: For each file name, what makes its bytes from a grey Pillow image.
LOSSLESS = {f"turned-{number}.png": _turned(number, "PNG") for number in _STORED} | {
    "16-bit.png": _scaled(65535, "<u2", "PNG"),
    "little-endian.tif": _scaled(65535, "<u2", "TIFF"),
    "big-endian.tif": _scaled(65535, ">u2", "TIFF"),
    "12-bit.png": _scaled(4095, "<u2", "PNG"),
    "float-1.tif": _scaled(1, "f4", "TIFF"),
    "float-255.tif": _scaled(255, "f4", "TIFF"),
    "float-wide.tif": _scaled(3000, "f4", "TIFF", black=-1000),
    "palette.png": lambda image: encoded(_shuffled(image)),
    "grey-alpha.png": lambda image: encoded(image.convert("LA")),
    "opaque.png": lambda image: encoded(image.convert("RGBA")),
    "ink.tif": lambda image: encoded(_ink(image), "TIFF"),
    "animated.gif": _frames("GIF"),
    "pages.tif": _frames("TIFF"),
    "web.webp": lambda image: encoded(image, "WEBP", lossless=True, method=0),
    "png-inside.JPG": encoded,
    "Größe שלום 书.Jpeg": encoded,
}
LOSSY = {f"jpeg-{number}.jpg": _turned(number, "JPEG", quality=97) for number in _STORED} | {
    "nan.tif": _with_nan,
    "press.jpg": lambda image: encoded(_ink(image), "JPEG", quality=97),
    "mpo.jpg": _frames("MPO", shrunk=2, quality=97),
    "av1.avif": lambda image: encoded(image, "AVIF", quality=95, speed=10),
    "heic-inside.jpg": _heic,
}


#: One of each kind, for jobs that take long.
FEW_LOSSLESS = {
    name: LOSSLESS[name]
    for name in (
        "turned-6.png",
        "big-endian.tif",
        "float-wide.tif",
        "palette.png",
        "ink.tif",
        "Größe שלום 书.Jpeg",
    )
}
FEW_LOSSY = {name: LOSSY[name] for name in ("jpeg-5.jpg", "nan.tif", "mpo.jpg", "heic-inside.jpg")}


def stored(pixels, forms):
    """The bytes of each form, by its name."""
    return {name: save(Image.fromarray(pixels)) for name, save in forms.items()}


def twins(pixels):
    """Forms that change the picture, each with the bytes of a plainer file that shows the same."""
    tones, light = pixels.clip(1), pixels > 127
    shown = np.pad(np.ones(np.subtract(pixels.shape, 16), bool), 8)
    alpha, ink = shown * np.uint8(255), light * np.uint8(255)
    hidden = textured(77, *pixels.shape[::-1])
    cut_out = encoded(np.dstack([tones * shown, alpha]))
    indexed = _shuffled(Image.fromarray(tones * shown))
    return {
        "1-bit.png": (encoded(light), encoded(ink)),
        "cut-out.png": (
            encoded(np.dstack([np.where(shown[..., None], tones[..., None], hidden), alpha])),
            cut_out,
        ),
        "clear-index.png": (encoded(indexed, transparency=indexed.getpixel((0, 0))), cut_out),
        "logo.png": (
            encoded(np.dstack([hidden * ~light[..., None], ink])),
            encoded(np.dstack([0 * ink, ink])),
        ),
    }


def broken(pixels):
    """Files that give no picture."""
    jpeg, png = encoded(pixels, "JPEG", quality=97), encoded(pixels)
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + png[24:29]
    return {
        "cut.jpg": jpeg[: len(jpeg) * 6 // 10],
        "empty.png": b"",
        "vast.png": png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
    }


def barren(pixels):
    """Pictures with next to nothing in them."""
    image, sizes = Image.fromarray(pixels), [(1, 1), (64, 1), (3, 5000), (32, 32)]
    return {f"{width}x{height}.png": encoded(image.resize((width, height))) for width, height in sizes} | {
        "constant.png": encoded(pixels * 0 + 90),
        "faint.png": encoded(pixels // 128 + 90),
        "blurred.png": encoded(image.filter(ImageFilter.GaussianBlur(40))),
    }


def write_files(folder, files):
    """With `LITTER` beside them."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for parent in {(folder / name).parent for name in files} | {folder}:
        for name, content in LITTER.items():
            (parent / name).write_bytes(content)
    return folder
