"""Playbooks and fixtures: what on-call does with an incident."""
