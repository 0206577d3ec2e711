"""Finding things out about rows: rules, comparison, lineage and classification.

It reports what it finds. What follows from that is decided in `pipeline`.
"""
