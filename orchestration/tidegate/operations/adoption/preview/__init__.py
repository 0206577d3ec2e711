"""`plan`: what a change to the project would do to an environment's published data."""
