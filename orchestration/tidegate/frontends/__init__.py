"""What people touch: the command line, Dagster, the site and the Python API.

A front end turns a request into an operation's input, and shows its result. It decides nothing itself.
"""
