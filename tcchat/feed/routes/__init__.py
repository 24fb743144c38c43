"""The handlers, one class for each group of paths."""
