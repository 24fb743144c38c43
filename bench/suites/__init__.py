"""Each suite has `measure(run)`, and prints a table."""
