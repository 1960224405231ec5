"""What reads add up in place of rows: cached for the rows that are kept, stored for the folded."""
