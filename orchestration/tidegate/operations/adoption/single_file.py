"""`init --from FILE`: one draft contract, from one file."""

import re
from dataclasses import replace
from pathlib import Path

from tidegate import prose, sql
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.files import outline, read_file
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.workspace import Workspace, open_workspace
from tidegate.errors import TidegateError
from tidegate.operations.adoption.dated_files import dated_name
from tidegate.operations.adoption.drafts import CustomProperty, DraftColumn, DraftContract
from tidegate.operations.adoption.guesses import guess_from_history, guess_personal
from tidegate.operations.adoption.samples import take
from tidegate.project.contracts.dialect import FORMATS
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.contracts.types import column_of
from tidegate.project.partitions import Grain
from tidegate.quality.compare.type_inference import plain_types

UNNAMED = re.compile(r"\(column \d+\)")
# For text that is not plainly of a type, such as `25.03.2026` or `1.234,50`: its shape, and the types to try.
_SPELLED = (
    (r".*\d[-./ ]\w+[-./ ,]+\d.*|[A-Za-z]+ \d.*\d{4}.*", ("DATE", "TIMESTAMP")),
    (r"[-(]?\d[\d ,.'\x{a0}\x{202f}]*[-)]?", ("BIGINT", "DECIMAL(18,2)", "DECIMAL(18,6)")),
    (r"\d\d?:\d\d.*", ("TIME",)),
)


def draft_from(path: Path, shown: str, name: str | None) -> DraftContract:
    """`shown` is the path as the contract should spell it."""
    pattern = dated_name(shown)
    with open_workspace() as space:
        drafted = _columns(space, path)
        table = Table(path.name, tuple(each.column for each in drafted))
        sample = take(space, read_file(space, path, table, name=path.name).relation, table.columns)
        rows = space.value(f"select count(*) from {sample.rows}")
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")
        file_format, where = suffix if suffix in FORMATS else "csv", pattern.path if pattern else shown
        draft = DraftContract(
            name or _name(path),
            drafted,
            [f"Drafted from the {prose.count(rows, 'row')} of {path.name}. Its types are guessed, and block."],
            server={"server": "landing", "type": "local", "format": file_format, "path": where},
            extras=[CustomProperty("grain", str(pattern.grain))] if pattern and pattern.grain is not Grain.DAY else [],
        )
        guess_personal(space, draft, sample)
        guess_from_history(space, draft, sample)
    return draft


def _name(path: Path) -> str:
    for words in (path.name.partition(".")[0], path.absolute().parent.name):
        if name := re.sub(r"\W+", "_", re.sub(r"\d[\d_-]{3,}", " ", words)).strip("_").lower():
            return name
    return "feed"


def _columns(space: Workspace, path: Path) -> list[DraftColumn]:
    found = outline(space, path, Table(path.name, ()), name=path.name)
    if found.relation:
        return [DraftColumn(column_of(*each)) for each in space.columns(found.relation).items()]
    names = [header for header in dict.fromkeys(found.headers) if header.strip()]
    if not names:
        raise TidegateError(f"{path.name} names no columns. Give a file with a header, or with at least one record.")
    typed = _as_text(space, path, names)
    if 2 * sum(bool(UNNAMED.fullmatch(name)) for name in names if name not in typed.absent) >= len(names):
        # That was a title. The header is the first of the fullest rows below it.
        cells = space.rows(f"select {sql.names(names)} from {typed.relation} order by {sql.LINE} limit 100")
        headers = (list(dict.fromkeys(filter(None, (str(cell or "").strip() for cell in row)))) for row in cells)
        names = max(headers, key=len, default=names)
        typed = _as_text(space, path, names)
    return typed_columns(space, typed.relation, [name for name in names if name not in typed.absent], found.has_nulls)


def typed_columns(space: Workspace, relation: str, names: list[str], is_json: bool) -> list[DraftColumn]:
    """Guess the types of columns that were read as text."""
    text = take(space, relation, list(map(Column, names)))
    blanked = ", ".join(f"nullif(trim({sql.name(name)}), '') as {sql.name(name)}" for name in names)
    rows = f"(select {blanked} from {text.rows})"
    plain = plain_types(space, rows, names, (), None)
    return [
        DraftColumn(Column(name, re.sub(r"DECIMAL\(18,0\)", "BIGINT", plain[name])))
        if name in plain
        else _spelled(space, rows, Column(name), is_json)
        for name in names
    ]


def _as_text(space: Workspace, path: Path, names: list[str]) -> TypedRelation:
    return read_file(space, path, Table(path.name, tuple(map(Column, names))), name=path.name)


def _spelled(space: Workspace, rows: str, column: Column, is_json: bool) -> DraftColumn:
    """Take a type only if the readers convert every value to it exactly."""
    name = sql.name(column.name)
    for shape, types in (*_SPELLED, *([(r"(?s)[\[{].*", ("JSON",))] if is_json else [])):
        if not space.value(f"select bool_and(regexp_full_match({name}, {sql.text(shape)})) from {rows}"):
            continue
        for typed in (replace(column, type=each) for each in types):
            try:
                read = conform(space, f"(select {name} from {rows})", Table("the file", (typed,)))
            except UnreadableFile as error:
                return DraftColumn(column, note=f"Left as text: {error}")
            if not space.rows(f"from {read.relation} where {sql.MISTYPED} is not null limit 1"):
                return DraftColumn(typed)
    return DraftColumn(column)
