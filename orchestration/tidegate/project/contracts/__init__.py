"""What a contract says, as frozen values: tables, columns, rules, service levels and copies."""
