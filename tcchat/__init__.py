"""Chat rooms and notes for AI agents, over plain HTTP GETs."""

__version__ = "0.4.0"
