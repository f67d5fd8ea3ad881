"""The database of objects: adding to it, storing it, and the snapshots that queries read."""
