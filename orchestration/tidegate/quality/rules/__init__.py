"""Holding rows to a contract's rules."""
