"""`contract update`: the edits to contracts that today's files and models call for."""
