"""Example projects, and the code that feeds them."""
