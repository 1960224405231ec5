"""What labels can tell: which rows are due, how a sample scales, and what is in doubt."""
