"""Given a database of objects and an image, say which appear, and where."""
