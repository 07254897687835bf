"""Classifying whole texts."""
