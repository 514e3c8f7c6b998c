"""Reading, ingesting and writing graphs and tables."""
