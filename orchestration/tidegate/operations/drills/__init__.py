"""Drills: a fault is put into an isolated copy of the project, to see whether rules or people find it."""
