"""From table files to a monitor: reading, matching and ordering the rows, and posting them."""
