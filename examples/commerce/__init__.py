"""The data generator and the demo of the commerce project, which is at the top of the repository."""
