"""The page of ``whatwhere label``. See ``docs/training/labelling.md``."""
