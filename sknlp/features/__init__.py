"""Transformers from text to features."""
