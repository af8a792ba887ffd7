"""Ways to choose rows: folds, strata, draws and permutations."""
