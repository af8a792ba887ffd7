"""One training set as products with a shared X, or with a shared covariance matrix."""
