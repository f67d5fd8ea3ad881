"""The main job: which known objects appear in a photo, and where. Start at `pipeline`."""
