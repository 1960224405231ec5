"""Predictions beside their truth from another table."""
