"""What dbt code does besides selecting from its parents, as far as its text shows."""

import re
from collections.abc import Mapping

_BUILT_IN = ("dbt", "dbt_duckdb")
_COMMENTS = re.compile(r"--[^\n]*|/\*.*?\*/|\{#.*?#\}", re.DOTALL)
_CLOCK = re.compile(
    r"\b(current_(date|time|timestamp|localtime|localtimestamp)|localtime(stamp)?|run_started_at)\b"
    r"|\b(now|utcnow|today|get_current_time|get_current_timestamp|transaction_timestamp)\s*\(",
    re.IGNORECASE,
)
_CHANCE = re.compile(r"\b(random|uuid|uuidv4|uuidv7|gen_random_uuid)\s*\(|\binvocation_id\b", re.IGNORECASE)
_ASKS_ROWS = re.compile(r"\b(run_query|statement)\s*\(|\bpivot\b", re.IGNORECASE)
_LEAVES_THE_BUILD = re.compile(
    r"""\bcopy\b[^;]*\bto\s*['"{]|\bexport\s+database\b|\battach\s+(database\s+)?(if\s+not\s+exists\s+)?['"{]""",
    re.IGNORECASE,
)
_FILE = re.compile(
    r"""(?:\b(?:from|join)\s+|\b(?:read_\w+|parquet_scan)\s*\(\s*)"""
    r"""(\[[^\]]*\]|'[^'\n]+'|"[^"\n]+")""",
    re.IGNORECASE,
)
_PART = r'(?:\w+|"[^"\n]+")'
_TABLE = re.compile(rf"(?<!distinct )\b(?:from|join)\s+({_PART}(?:\.{_PART}){{0,2}})(?![\w.(])", re.IGNORECASE)
_IN_A_SCHEMA = re.compile(rf'(?<!distinct )\b(?:from|join)\s+((?:[\w"?]+\.)+)({_PART})(?![\w.(?])')
_NOT_A_TABLE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|'[^']*'|\b(extract|substring|trim|overlay)\s*\([^()]*\)", re.I | re.S)
_DATA_FILE = re.compile(r"""['"]([^'"{}]+\.(?:csv|tsv|txt|parquet|json|jsonl|ndjson|xlsx)(?:\.gz)?)['"]""", re.I)


def is_users(package: str) -> bool:
    return package not in _BUILT_IN


def with_macros(code: str, macros: Mapping[str, str]) -> str:
    """Return the code and that of every macro that it may call, without comments. `macros` are by bare name."""
    texts, seen = [_COMMENTS.sub("", code)], set[str]()
    for text in texts:
        called = {*re.findall(r"(\w+)\s*\(", text), *re.findall(r"""dispatch\(\s*['"](\w+)""", text)}
        for name in sorted(prefix + each for each in called for prefix in ("", "default__", "duckdb__")):
            if name in macros and name not in seen:
                seen.add(name)
                texts.append(_COMMENTS.sub("", macros[name]))
    return "\n".join(texts)


def clock_read(code: str) -> str | None:
    found = _CLOCK.search(code)
    return found[0].rstrip("( \n") if found else None


def randomness_used(code: str) -> str | None:
    found = _CHANCE.search(code)
    return found[0].rstrip("( \n") if found else None


def queries_at_compile_time(code: str) -> bool:
    """Whether its SQL or its columns may depend on the data, so that a build on no rows proves nothing."""
    return _ASKS_ROWS.search(code) is not None


def leaves_the_build(code: str) -> bool:
    """Whether it writes a file or opens a database, and so would act before the audit."""
    return _LEAVES_THE_BUILD.search(code) is not None


def tables_named(code: str) -> list[tuple[str, ...]]:
    """Return the tables that it reads without `ref` or `source`, as lower-case parts. Its own CTEs are left out."""
    text = _NOT_A_TABLE.sub("?", _COMMENTS.sub("", code)).lower()
    own = {name.strip('"') for name in re.findall(rf"({_PART})\s*(?:\([^()]*\)\s*)?\bas\b[\w\s]*\(", text)}
    named = (tuple(part.strip('"') for part in re.findall(_PART, found)) for found in _TABLE.findall(text))
    return [parts for parts in dict.fromkeys(named) if len(parts) > 1 or parts[0] not in own]


def tables_in_computed_schemas(code: str) -> list[str]:
    """Return the lower-case names of the tables that it reads as in `{{ target.schema }}.orders`."""
    text = _NOT_A_TABLE.sub("?", _COMMENTS.sub("", code)).lower()
    return list(dict.fromkeys(name.strip('"') for schema, name in _IN_A_SCHEMA.findall(text) if "?" in schema))


def files_read(code: str) -> list[str]:
    """Return the paths and patterns that it reads without a source."""
    return [path for found in _FILE.findall(_COMMENTS.sub("", code)) for path in _DATA_FILE.findall(found)]
