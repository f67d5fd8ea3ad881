"""Which pictures overlap: choosing pairs, verifying them, and their connected components."""
