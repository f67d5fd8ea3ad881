"""Part models. ``docs/training/part-models.md`` is the manual.

Both see a picture as a grid of visual words (`codebook`), which cast log likelihood ratios as Hough `votes`.
In `implicit_shape` they vote for the object's centre, and in `constellation` for parts, which may move or be
missing. `trainer` trains either on `examples`, and `finder` runs it over scales.
"""
