"""The one status of each table, partition and copy. Every surface renders it, and none works out its own."""
