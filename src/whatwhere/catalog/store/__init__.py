"""A catalog on disk: its manifest, files and transactions. See ``docs/catalog-format.md``."""
