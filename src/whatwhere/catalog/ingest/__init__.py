"""Adding pictures to a catalog: labelling, describing and indexing them."""
