"""Finding, decoding and loading pictures."""
