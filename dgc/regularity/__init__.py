"""Check partitions for regularity, find regular ones, and bound cut norms."""
