"""Full-text search, on an index that is derived from the store."""
