"""Removing what is past its retention, and files that nothing names."""
