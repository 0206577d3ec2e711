"""The label of each partition, and a release as its readers see it."""
