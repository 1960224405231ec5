"""The formulas of the tasks that judge whole queries, sentences or images, and of `Mean`."""
