"""One training set as products with data that many share."""
