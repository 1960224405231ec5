"""Whether a stream has changed: its scores, its rates and its sources."""
