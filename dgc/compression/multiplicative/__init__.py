"""The multiplicative least-squares solver."""
