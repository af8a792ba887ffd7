"""What is kept of each fit, and the models, curves and tables that users get."""
