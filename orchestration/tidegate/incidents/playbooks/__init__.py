"""Playbooks as people write them, and whether a step has had its effect."""
