"""Small pieces of SQL that the conversions share."""

from tidegate import sql

# Spreadsheets pad and group with no-break spaces too.
SPACES = " \t\r\n\u00a0\u202f"


def trimmed(expression: str) -> str:
    return f"trim({expression}, {sql.text(SPACES)})"


def matches(expression: str, pattern: str) -> str:
    return f"regexp_full_match({expression}, {sql.text(pattern)})"


def replaced(expression: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({expression}, {sql.text(pattern)}, {sql.text(replacement)}, 'g')"


def let(variable: str, value: str, body: str) -> str:
    """Work out `value` once. Inside a CASE, DuckDB would do so again wherever it is written."""
    return f"list_transform([{value}], lambda {variable}: {body})[1]"
