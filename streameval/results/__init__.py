"""The classes of results."""
