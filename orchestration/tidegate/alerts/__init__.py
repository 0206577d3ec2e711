"""Alerts and notices, from their route to their channel."""
