"""The tables of lineage."""
