"""Tidegate's own SQL, which is written for DuckDB, with the same meaning on Spark.

sqlglot respells the syntax. The rewrites here are for what it would leave as it is, or give another meaning.
"""

import re
from collections.abc import Callable
from functools import cache

import duckdb
import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel

from tidegate import sql
from tidegate.engines.spark.patterns import java_pattern

Node = exp.Expr
_KEEP = f"{sql.RESERVED_PREFIX}qualifies"
# The columns that DuckDB adds to a file's own.
FILE_INDEX, ROW_NUMBER = "file_index", "file_row_number"
_MOST_ROWS = 2**31 - 1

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
    when typeof(:0) = 'timestamp' then concat(cast(:0 as string), '+00') else cast(:0 as string) end"""
_FUNCTIONS = {
    "map_contains": "map_contains_key(:0, :1)",
    "fsum": "sum(:0)",
}


def parse(statement: str) -> Node:
    return sqlglot.parse_one(statement, dialect="duckdb")


def written(tree: Node) -> str:
    return tree.sql(dialect="spark", unsupported_level=ErrorLevel.RAISE, comments=False)


def duckdb_type(spark_type: str) -> str:
    """Name a Spark type, given as `simpleString`, as DuckDB does."""
    if nested := re.match(r"(array|map|struct)<", spark_type):
        return "VARCHAR[]" if nested[1] == "array" else nested[1].upper()
    return _DUCKDB_TYPES.get(spark_type, spark_type.upper())


def spark_type(own: str) -> str:
    return written(exp.DataType.build(own, dialect="duckdb"))


def as_text(value: str) -> str:
    """Give a value's text as DuckDB writes it."""
    return _spark(_AS_TEXT, exp.Var(this=value)).name


def rewritten(tree: Node, on_each: Callable[[Node], Node]) -> Node:
    """Rewrite from the leaves up. `on_each` then sees each node whose parts are Spark's already."""
    for call in list(tree.find_all(exp.ReadParquet)):
        _note_added_columns(call)
    for node in reversed(list(tree.dfs())):
        parent, key, index = node.parent, node.arg_key, node.index
        new = on_each(_rewrite(node))
        if parent is None or key is None:
            return new
        if new is not node:
            parent.set(key, new, index)
    return tree


def _note_added_columns(call: exp.ReadParquet) -> None:
    """DuckDB's are there for whoever names them, and are no part of `*`."""
    select = call.parent_select
    assert select
    named = {
        each.name
        for part in select.expressions
        for each in part.find_all(exp.Column)
        if not each.this.args.get("quoted")
    }
    call.meta["added"] = added = tuple(name for name in (FILE_INDEX, ROW_NUMBER) if name in named)
    for star in (each for each in select.expressions if added and isinstance(each, exp.Star)):
        star.set("except_", [*(star.args.get("except_") or ()), *map(exp.column, added)])


def _rewrite(node: Node) -> Node:
    match node:
        case exp.Cast() if node.to.is_type("varchar", "text") and not isinstance(node.this, exp.Null | exp.Literal):
            return _spark(_AS_TEXT, node.this)
        case exp.Div():
            return _spark("(cast(:0 as double) / cast(:1 as double))", node.this, node.expression)
        case exp.Avg():
            return _spark("avg(cast(:0 as double))", node.this)
        case exp.Sum(this=exp.Column(this=exp.Identifier(quoted=True))):
            # A user's whole numbers may add up to more than a BIGINT. This widens them, and no other type.
            return _spark("sum(coalesce(:0, cast(null as decimal(1, 0))))", node.this)
        case exp.RegexpLike():
            return _spark("regexp_like(:0, :1)", node.this, exp.Literal.string(java_pattern(node.expression.name)))
        case exp.Anonymous():
            return _function(node)
        case exp.Limit(expression=exp.Literal()):
            node.set("expression", exp.Literal.number(min(int(node.expression.name), _MOST_ROWS)))
        case exp.CTE():
            node.set("materialized", None)
        case exp.Table():
            node.set("catalog", None)
        case exp.Select() if node.args.get("qualify"):
            # sqlglot's own rewrite loses a condition that names a joined table.
            node.append("expressions", exp.alias_(node.args["qualify"].pop().this, _KEEP))
            return _spark(f"select * except ({_KEEP}) from (:0) where {_KEEP}", node)
    return node


def _function(call: exp.Anonymous) -> Node:
    name, arguments = call.name.lower(), call.expressions
    if name == "timezone" and arguments[0].name == "UTC":
        return _spark("cast(:0 as timestamp_ltz)", arguments[1])
    if name == "timezone":
        # Always of a constant. DuckDB works it out, so that one calendar decides an hour that occurs twice.
        zone, wall = arguments[0].name, next(arguments[1].find_all(exp.Literal)).name
        query = f"select epoch_us(timezone({sql.text(zone)}, {sql.text(wall)}::timestamp))"
        return _spark(f"timestamp_micros({duckdb.cursor().execute(query).fetchall()[0][0]})")
    if name == "hash":
        return exp.Anonymous(this="xxhash64", expressions=arguments)
    return _spark(template, *arguments) if (template := _FUNCTIONS.get(name)) else call


def _spark(template: str, *parts: Node) -> Node:
    """Return Spark's SQL as it stands, with each `:n` filled in."""
    texts = [written(part) for part in parts]
    return exp.Var(this=re.sub(r":(\d)", lambda place: texts[int(place[1])], _on_one_line(template)))


@cache
def _on_one_line(template: str) -> str:
    return " ".join(template.split())
