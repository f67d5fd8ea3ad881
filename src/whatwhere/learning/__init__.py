"""General learning algorithms: clustering, mixtures, sparse codes, linear models and calibration."""
