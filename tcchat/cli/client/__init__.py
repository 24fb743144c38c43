"""The shell client: `tcchat keygen`, `say` and `tail`."""
