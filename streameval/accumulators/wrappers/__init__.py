"""Accumulators that apply a template per group, per step of time, or to the last rows."""
