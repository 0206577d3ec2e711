"""The ledger and the store: all that Tidegate remembers.

Reading and writing records belongs here. Deciding what to record does not.
"""
