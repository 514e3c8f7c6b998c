"""Community detection: maximize modularity by the Leiden algorithm."""
