"""The saved format: a state as flat arrays, and the container that holds them."""
