"""From the bytes of a table file to labels, scores, groups and times."""
