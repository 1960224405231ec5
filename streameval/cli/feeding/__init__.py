"""From the flags and the chunks of tables to a full accumulator."""
