"""How far a value may be from that of new rows: Wilson, resamplers and the bootstrap."""
