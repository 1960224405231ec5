"""Array-likes, labels and settings, turned into checked NumPy arrays."""
