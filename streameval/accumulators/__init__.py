"""The public accumulators: each joins inputs, state and metrics."""
