"""Where data went: OpenLineage events, column lineage, and the walks over them."""
