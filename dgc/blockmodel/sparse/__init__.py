"""The nested block model on sparse statistics, for any number of blocks."""
