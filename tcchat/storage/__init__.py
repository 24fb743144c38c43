"""LMDB environments and the writer that changes them. Knows neither protocol."""
