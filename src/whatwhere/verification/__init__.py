"""Photometric verification: testing a pose on the pixels, for `find`, `align` and `stitch`.

`edge_cells` compares two aligned planes. `comparison` applies that to a reference and a photo, and
`symmetric_comparison` to two whole pictures. `refine` corrects a pose by either. `repeats` and `watermarks`
guard against poses that agree for the wrong reason, and `score` turns what is left into a probability.
`changes` finds the pixels that differ once a pose is right, for `duplicates`. `orientation_blocks` compares
pictures from different sensors. `static_regions` finds what is fixed to the frame, and `static_layer`
removes it.
"""
