"""From results to bytes. Pure. Real clients parse these layouts, spacing included."""
