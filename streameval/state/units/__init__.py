"""The states of tasks that keep neither counts nor scores."""
