"""Pure functions of a state, and the result classes."""
