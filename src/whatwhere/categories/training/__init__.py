"""Training a classifier: cross-validation, model selection and late fusion."""
