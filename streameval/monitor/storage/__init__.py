"""What a stream keeps, in SQLite and in memory."""
