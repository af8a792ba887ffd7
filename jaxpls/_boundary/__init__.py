"""The public functions: they convert and check input, choose how to compute, and raise."""
