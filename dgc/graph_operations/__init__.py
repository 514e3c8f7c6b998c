"""Passes that several features share: degrees, block sums, products and subgraphs."""
