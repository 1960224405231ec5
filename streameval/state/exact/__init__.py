"""Every score as it was given: sorted runs, and blocks that wait to be sorted."""
