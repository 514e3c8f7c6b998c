"""The stochastic block models: objectives, block statistics, move and merge deltas."""
