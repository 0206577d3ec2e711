"""Immutable files, named by their content."""
