"""The statistical models behind a classifier: fitting them, and predicting with them."""
