"""How often tests, rules, limits and intervals are wrong, on simulated data.

A part is a module of this package with a function `main(runs: int) -> list[Rate]`.
"""
