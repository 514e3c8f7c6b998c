"""Link prediction from an ensemble of block models and pair features."""
