"""Per-slab functions, and the calls that run them as passes."""
