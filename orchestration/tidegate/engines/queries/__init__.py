"""The SQL behind the operations that all engines share. It is standard, but for what a `SqlDialect` spells."""
