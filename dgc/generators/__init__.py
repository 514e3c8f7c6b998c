"""Random graphs from planted partitions and from summaries."""
