"""Proof that each boundary, from the source to every copy, holds the right rows."""
