"""`Summary`, its store, its exports and its linear operator."""
