"""The ledger's database: its tables, migrations and transactions, and the types of its rows."""
