"""What an accumulator keeps, and how it is saved."""
