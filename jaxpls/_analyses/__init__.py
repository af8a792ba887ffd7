"""The public functions, a file for each feature. They reach the engine only through `run`."""
