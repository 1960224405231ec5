"""The formulas and catalogue records of each family of metrics."""
