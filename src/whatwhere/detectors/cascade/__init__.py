"""Boosted cascades of Haar and LBP features, and scanning a picture with them."""
