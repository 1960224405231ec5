"""Scores within a budget of bytes: cells on a grid, at one level or each at its own."""
