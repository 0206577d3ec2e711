"""Postmortems, reviews and drills."""
