"""Pillow images made small enough to show."""

from PIL import Image


def thumbnail(image: Image.Image, box: tuple[int, int], resample: Image.Resampling) -> Image.Image:
    """A copy that fits `box`. Pillow's own ``thumbnail`` leaves no pixels of a thin strip."""
    scale = min(1, box[0] / image.width, box[1] / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), resample, reducing_gap=2)
