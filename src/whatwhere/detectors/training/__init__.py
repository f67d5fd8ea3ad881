"""Training a detector: sampling, hard negative mining and cross-validation."""
