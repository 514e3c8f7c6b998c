"""Construction of graphs and stores from edge sources and external arrays."""
