"""Exporting and erasing one person's data."""
