"""Turning users' files into rows of a contract's types, without guessing."""
