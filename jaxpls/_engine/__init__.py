"""Runs a job: plans its routes, and fits its resamples on NumPy or on JAX."""
