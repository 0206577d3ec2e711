"""Findings, actions and reviews: what is learnt from incidents."""
