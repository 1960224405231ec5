"""Queries, sentences and images, with their ids, to checked flat arrays."""
