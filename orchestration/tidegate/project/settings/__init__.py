"""`tidegate.yaml`, with one module for each of its larger sections."""
