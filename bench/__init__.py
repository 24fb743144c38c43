"""Benchmarks: `make bench`. Every server runs on loopback, and every run is bounded."""
