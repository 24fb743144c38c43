"""The `tcchat` command."""
