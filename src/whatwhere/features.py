"""Every feature under one name: ``ww.features.<name>(image)``. See ``docs/features/features.md``."""

import lazy_loader

# The names stand in `features.pyi`, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub("whatwhere", __file__)
