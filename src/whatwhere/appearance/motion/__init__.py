"""Background subtraction."""
