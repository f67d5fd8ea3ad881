"""The HTTP service and its page. See ``docs/running/serving.md``."""

import lazy_loader

# The names stand in `__init__.pyi`, so that the command can read the settings without importing FastAPI.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
