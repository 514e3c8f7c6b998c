"""`Graph`, its slabs of CSR rows, matrix sources and id lookup."""
