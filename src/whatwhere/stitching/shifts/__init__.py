"""Placing pictures that differ by a shift alone, such as screenshots and microscope tiles, by correlation."""
