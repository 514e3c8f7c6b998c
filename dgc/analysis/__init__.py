"""Block tables, attribute enrichment and partition comparison."""
