"""Checksummed, versioned zarr stores, and atomic writing of outputs."""
