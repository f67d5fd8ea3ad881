"""Given a database of objects and an image, say which appear, and where.

>>> import whatwhere as ww
>>> catalog = ww.Catalog()
>>> report = catalog.add("examples/objects")
>>> sorted(found.label for found in catalog.find("examples/photo.jpg"))
['astronaut', 'astronaut', 'cat', 'coffee']
"""

import lazy_loader

# The names stand in `__init__.pyi`. Each is imported on first use, so that a command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
