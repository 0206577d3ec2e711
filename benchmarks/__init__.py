"""Whole processes, timed side by side with their peers. See docs/performance.md."""
