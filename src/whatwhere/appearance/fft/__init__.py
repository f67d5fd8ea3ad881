"""Correlation and filtering by the fast Fourier transform."""
