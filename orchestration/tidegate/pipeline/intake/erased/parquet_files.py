"""Swaps cells in a Parquet file. Its types and the order of its rows stay."""

import re
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.pipeline.intake.erased.replacement import Editor

_ROW = f"{sql.RESERVED_PREFIX}row"
_NESTED = re.compile(r"(STRUCT|MAP|UNION)\(.*|.*\]", re.DOTALL)


def _as_text(name: str, type: str) -> str:
    if _NESTED.fullmatch(type):
        return f"to_json({sql.name(name)})::varchar"
    return f"{sql.name(name)}::varchar"


def _from_text(text: str, type: str) -> str:
    return f"try_cast(try_cast({sql.text(text)} as {'json' if _NESTED.fullmatch(type) else 'varchar'}) as {type})"


def _holds_text(type: str) -> bool:
    return type in ("VARCHAR", "JSON", "BLOB", "UUID") or bool(_NESTED.fullmatch(type))


def text_of(space: LocalWorkspace, path: Path, editor: Editor) -> str:
    rows = sql.read_parquet([path])
    wanted = [
        f"string_agg(distinct {_as_text(name, type)}, chr(10))"
        for name, type in space.columns(rows).items()
        if _holds_text(type) or editor.identifies(name)
    ]
    return "\n".join(filter(None, space.row(f"select {', '.join(wanted)} from {rows}"))) if wanted else ""


def rewrite(space: LocalWorkspace, path: Path, editor: Editor) -> Path | None:
    types = space.columns(sql.read_parquet([path]))
    tests = [
        f"regexp_matches(lower({_as_text(name, type)}), {sql.text('|'.join(map(re.escape, sorted(needles))))})"
        for name, type in types.items()
        if (needles := editor.needles(name, is_text=_holds_text(type)))
    ]
    if not tests:
        return None
    numbered = f"(select row_number() over () as {_ROW}, * from {sql.read_parquet([path])})"
    # Tidegate's own columns hold a line's number, and what could not be converted.
    names = [name for name in types if name != sql.LINE]
    texts = ", ".join(_as_text(name, types[name]) for name in names)
    changed: dict[str, dict[int, str]] = {}
    for number, *cells in space.rows(f"select {_ROW}, {texts} from {numbered} where {' or '.join(tests)}"):
        for position, new in editor.row(names, cells).items():
            changed.setdefault(names[position], {})[number] = new
    if not changed:
        return None
    swapped = ", ".join(
        _swapped(space, name, types[name], cells, is_read=bool(editor.column(name))) for name, cells in changed.items()
    )
    return space.write_parquet(f"select * exclude ({_ROW}) replace ({swapped}) from {numbered} order by {_ROW}")


def _swapped(space: LocalWorkspace, name: str, type: str, cells: dict[int, str], *, is_read: bool) -> str:
    """Where no token fits the type, a column that Tidegate reads becomes text, and in any other the cell is emptied."""
    others = sql.name(name)
    if is_read and any(space.value(f"select {_from_text(new, type)} is null") for new in set(cells.values())):
        others, type = _as_text(name, type), "VARCHAR"
    cases = " ".join(f"when {number} then {_from_text(new, type)}" for number, new in cells.items())
    return f"case {_ROW} {cases} else {others} end as {sql.name(name)}"
