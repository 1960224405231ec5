"""Arrays in, arrays out: the catalogue of metrics, their keys, and the formulas by family."""
