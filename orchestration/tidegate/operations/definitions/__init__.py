"""The input of each operation. Every command imports all of these, so they import nothing that is slow."""
