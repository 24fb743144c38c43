"""Several daemons that apply one log of commands, kept by NATS JetStream."""
