"""A module an area, whose ``results()`` reaches its kernels and returns arrays by name."""
