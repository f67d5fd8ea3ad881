"""Scripts that fit the weights of scores on synthetic photos.

Run ``python -m calibration.NAME`` from benchmarks/.
"""
