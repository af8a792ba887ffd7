"""The fitted state and its algebra, written once for NumPy and JAX arrays."""
