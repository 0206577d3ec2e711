"""`diff`: what it is asked, and how its answer is shown."""
