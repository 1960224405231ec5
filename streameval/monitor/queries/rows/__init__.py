"""The rows behind the figures: which of them a request selects, and how each is written."""
