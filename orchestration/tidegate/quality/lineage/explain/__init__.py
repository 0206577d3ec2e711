"""Where a published figure came from, and why it moved."""
