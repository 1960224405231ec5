"""Computes the answers to reads. Nothing here changes a stream's data."""
