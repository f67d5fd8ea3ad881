"""A catalog on disk: its manifest, files and transactions. See ``docs/development/catalog-format.md``."""
