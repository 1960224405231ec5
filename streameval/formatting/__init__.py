"""What a result tells, as tables and notes, and its text, HTML and JSON."""
