"""The handlers of `impact`, `explain` and `lineage`."""
