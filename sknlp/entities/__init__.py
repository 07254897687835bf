"""Entities as spans and as tags."""
