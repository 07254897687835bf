"""Aspects and their polarities."""
