"""Writing what is published to where consumers read it."""
