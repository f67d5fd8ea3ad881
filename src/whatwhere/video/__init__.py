"""Objects in moving pictures: tracking them, and reading and writing video files."""
