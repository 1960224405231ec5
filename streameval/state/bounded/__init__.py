"""Scores within a budget of bytes: cells on a fixed grid."""
