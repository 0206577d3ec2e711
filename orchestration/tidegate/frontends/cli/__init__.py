"""The command line. It builds a command from each operation, and prints its result."""
