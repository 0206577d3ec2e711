"""Spark's spelling, chosen so that each result is the one that DuckDB gives."""

import re
from collections.abc import Iterable

from tidegate.engines.dialect import DUCKDB, SqlDialect
from tidegate.engines.local import syntax
from tidegate.engines.spark.patterns import java_pattern

_SPARK_TYPES = {
    "VARCHAR": "string",
    "INTEGER": "int",
    "TIMESTAMP WITH TIME ZONE": "timestamp_ltz",
    "TIMESTAMPTZ": "timestamp_ltz",
    "TIMESTAMP": "timestamp_ntz",
    "BLOB": "binary",
    "MAP(VARCHAR, VARCHAR)": "map<string, string>",
}
_DUCKDB_TYPES = {
    "string": "VARCHAR",
    "int": "INTEGER",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "binary": "BLOB",
    "void": "INTEGER",
}

# Java writes 1.0E10 and 1.5E-5 where DuckDB writes 10000000000.0 and 1.5e-05.
_DIGITS = "regexp_replace(cast(:0 as string), '[-.]|0?E.*', '')"
_POWER = "try_cast(regexp_extract(cast(:0 as string), 'E(.*)', 1) as int)"
_FLOAT_AS_TEXT = f"""
    case when {_POWER} is null then replace(lower(cast(:0 as string)), 'inity', '')
    else concat(if(startswith(cast(:0 as string), '-'), '-', ''), case
        when {_POWER} = -4 then concat('0.000', {_DIGITS})
        when {_POWER} between 0 and 15 then concat(
            rpad({_DIGITS}, {_POWER} + 1, '0'), '.', coalesce(nullif(substring({_DIGITS}, {_POWER} + 2), ''), '0'))
        else concat(regexp_replace(cast(:0 as string), '^-|([.]0)?E.*', ''), format_string('e%+03d', {_POWER})) end)
    end"""
# `typeof` is a constant, so only one branch is ever run.
_AS_TEXT = f"""
    case when typeof(:0) in ('double', 'float') then {_FLOAT_AS_TEXT}
    when typeof(:0) in ('timestamp', 'timestamp_ltz') then concat(cast(:0 as string), '+00')
    else cast(:0 as string) end"""


class _Spark(SqlDialect):
    def text(self, plain: str) -> str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", plain) + "'"

    def type(self, type: str) -> str:
        return _SPARK_TYPES.get(type, type)

    def as_text(self, value: str) -> str:
        return f"({_AS_TEXT.replace(':0', value)})"

    def instant(self, zone: str, wall_time: str) -> str:
        # DuckDB works it out, so that one calendar decides an hour that occurs twice.
        return f"timestamp_micros({syntax.ask(f'select epoch_us({DUCKDB.instant(zone, wall_time)})')[0][0]})"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_like({text}, {self.text(java_pattern(pattern))})"

    def has_key(self, map: str, key: str) -> str:
        return f"map_contains_key({map}, {key})"

    def total(self, number: str) -> str:
        # This widens whole numbers, and no other type.
        return f"sum(coalesce({number}, cast(null as decimal(1, 0))))"

    def mean(self, number: str) -> str:
        return f"avg(cast({number} as double))"

    def float_total(self, number: str) -> str:
        return f"sum({number})"

    def hash(self, values: Iterable[str]) -> str:
        return f"xxhash64({', '.join(values)})"


SPARK = _Spark()


def duckdb_type(spark_type: str) -> str:
    """Name a Spark type, given as `simpleString`, as DuckDB does."""
    if nested := re.match(r"(array|map|struct)<", spark_type):
        return "VARCHAR[]" if nested[1] == "array" else nested[1].upper()
    return _DUCKDB_TYPES.get(spark_type, spark_type.upper())
