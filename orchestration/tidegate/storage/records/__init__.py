"""Reading and writing the ledger, with one module for each kind of record."""
