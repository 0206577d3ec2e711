"""What a statement in DuckDB's dialect reads. sqlglot is slow to import, so import this only when there is SQL."""

import logging
import re
from dataclasses import dataclass
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax

# Where the two could disagree about the end of a text, or sqlglot would see Jinja.
_READ_DIFFERENTLY = re.compile(r"\\'|\$\w*\$|\{[#%{]")
# A table's name can follow these where a table function cannot.
_BEFORE_A_NAME = ("table", "describe", "desc", "summarize")
# Only to save trials.
_BEFORE_NO_TABLE = (*".=<>+-*/", "::", "select", "as", "and", "or", "case", "when", "then", "else", "on", "where", "by")
_WRITES = ("insert", "update", "delete", "merge", "copy", "truncate")
_NAME = re.compile(r"""[a-z_"']|[^\x00-\x7f]""")


@dataclass(frozen=True)
class Reads:
    # As written, without quotes. Those that the statement defines are among them.
    tables: set[str]
    # The names after WITH.
    defined: set[str]
    # Table functions, in lower case.
    functions: set[str]


def is_one_select(statement: str) -> bool:
    """Raises `EngineError` if it is not SQL."""
    if not _is_select(statement):
        return False
    # To DuckDB, `with gone as (delete ...) select ...` is a SELECT too.
    words = [token.strip().lower() for token in _tokens(statement)]
    threes = zip(words, words[1:], words[2:], strict=False)
    return not any(one in ("as", "materialized") and two == "(" and three in _WRITES for one, two, three in threes)


def tree_of(statement: str) -> exp.Query | None:
    """Return sqlglot's tree of a SELECT that DuckDB accepts, unless sqlglot may have misread it."""
    plain = "".join(_tokens(statement))
    if _READ_DIFFERENTLY.search(plain):
        return None
    # Its warnings quote the SQL on the terminal.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        tree = sqlglot.parse_one(plain, dialect="duckdb")
    except (SqlglotError, RecursionError, ValueError):
        return None
    # It takes a nested `table x` or `show x` for a column with an alias, or for a table.
    bare = {each.name.lower() for each in tree.find_all(exp.Identifier) if not each.quoted}
    odd = bare & {*_BEFORE_A_NAME, "show"}
    if odd or not isinstance(tree, exp.Query) or tree.find(exp.Command, exp.Describe, exp.Show, exp.Summarize):
        return None
    return tree


def is_plain_maximum(statement: str) -> bool:
    """Whether it is `select max(...) from table where ...`, which can be asked of each part of the table in turn."""
    tree = tree_of(statement)
    if not isinstance(tree, exp.Select) or len(tree.selects) != 1:
        return False
    clauses = {key.rstrip("_") for key, value in tree.args.items() if value}
    nested = [*tree.find_all(exp.Select, exp.AggFunc, exp.Window, exp.TableSample)]
    highest = tree.selects[0].unalias()
    while isinstance(highest, exp.Cast) and highest.is_type(*exp.DataType.TEMPORAL_TYPES):
        highest = highest.this
    return clauses <= {"expressions", "from", "where"} and isinstance(highest, exp.Max) and len(nested) == 2


def reads(statement: str) -> Reads:
    """`statement` is one SELECT."""
    tree = tree_of(statement)
    sources = list(tree.find_all(exp.Table, exp.Lateral, exp.Unnest)) if tree else []
    # sqlglot gives a function a name of its own, so DuckDB is asked about those too.
    if not tree or not all(isinstance(each.this, exp.Identifier | exp.Subquery) for each in sources):
        return _reads_by_trial(statement)
    tables = {".".join(part.name for part in each.parts) for each in tree.find_all(exp.Table) if each.name}
    return Reads(tables, {each.alias for each in tree.find_all(exp.CTE)}, set())


def _reads_by_trial(statement: str) -> Reads:
    """The slow way: before each name, put what fits only before a table, and see whether DuckDB still parses it."""
    tokens, found = _tokens(statement), Reads(set(), set(), set())
    words = [*(token.strip().lower() for token in tokens), ""]

    def fits(at: int, text: str, replaced: int = 0) -> bool:
        try:
            return _is_select("".join([*tokens[:at], f" {text} ", *tokens[at + replaced :]]))
        except EngineError:
            return False

    for at in (at for at, word in enumerate(words) if _NAME.match(word) and words[at - 1] not in _BEFORE_NO_TABLE):
        if words[at - 1] in ("with", "recursive", ",") and fits(at, f"{sql.RESERVED_PREFIX} as (select 1),"):
            found.defined.add(_unquoted(tokens[at]))
        elif fits(at, "f() with ordinality cross join") or (words[at - 1] in _BEFORE_A_NAME and fits(at, "x.y", 1)):
            start = at + 2 * (words[at + 1] == ":")
            end = start = start + (words[start] == "lateral")
            while words[end + 1] == ".":
                end += 2
            if not _NAME.match(words[start]) or (words[end], words[end + 1]) == ("values", "("):
                continue
            if words[end + 1] == "(":
                found.functions.add(_unquoted(words[end]))
            else:
                found.tables.add(".".join(map(_unquoted, tokens[start : end + 1 : 2])))
    return found


def _is_select(statement: str) -> bool:
    return syntax.selects(statement) == [True]


def _unquoted(token: str) -> str:
    name, quote = token.strip(), token[0]
    return name[1:-1].replace(quote * 2, quote) if quote in "'\"" else name


def _tokens(statement: str) -> list[str]:
    """Cut it as DuckDB does, each token with the space after it. A comment becomes space."""
    text, tokens = statement.encode(), list[str]()
    for (start, is_comment), (end, _) in pairwise([*syntax.tokens(statement), (len(text), False)]):
        if not is_comment:
            tokens.append(text[start:end].decode())
        elif tokens:
            tokens[-1] += " "
    return tokens
