"""A module an area. Each public function is a workload: it takes a `draws.Draw` and returns arrays by name.

They are scaled so that vector paths may differ by 0.3, and no more.
"""
