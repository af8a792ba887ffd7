"""Folds, the one fit mapped over them, and what the results say."""
