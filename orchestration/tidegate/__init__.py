"""Tidegate stops bad data before anyone reads it."""
