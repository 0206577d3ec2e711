"""The steps that materialise assets and run their checks."""
