"""Tokenizer, dialect detection and header detection for text tables."""
