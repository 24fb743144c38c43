"""The socket through which the `tcchat` command reaches a running daemon."""
