"""Builds the service tree. The only place that wires things together."""
