"""Two array libraries behind one set of operations. It knows no PLS."""
