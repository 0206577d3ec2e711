"""The official statistics of a complaints service."""
