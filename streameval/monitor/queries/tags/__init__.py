"""Reads by the values of a tag."""
