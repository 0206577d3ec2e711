"""Settings, contracts and the dbt manifest, read into one frozen value.

Whatever a user writes in a file is parsed and validated here. Nothing here knows of the ledger or of any data.
"""
