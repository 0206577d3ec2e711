"""Finding the settings that a file needs in order to be read: each is tried with the reader, and written down."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.files import outline, read_file
from tidegate.engines.readers.results import Outline, TypedRelation, UnreadableFile
from tidegate.engines.readers.table_edges import NO_VALUE
from tidegate.engines.readers.total_rows import is_total_label
from tidegate.engines.readers.values.expressions import trimmed
from tidegate.errors import TidegateError
from tidegate.operations.adoption.drafts import CustomProperty, DraftColumn
from tidegate.operations.adoption.single_file.column_types import TextRows, guessed_columns, proven
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column, Table

# In a text column, these can be values: NA is Namibia.
_ALSO_WORDS = {"na", "nan", "none", "-", "--", "\u2013", "\u2014", "?", "."}


@dataclass
class SampleFile:
    space: LocalWorkspace
    path: Path
    # What the user has set, which is never overruled.
    given: Dialect
    # By the name of the setting's field.
    found: dict[str, CustomProperty] = field(default_factory=dict)

    @property
    def dialect(self) -> Dialect:
        return self.given.model_copy(update={name: each.value for name, each in self.found.items()})

    @property
    def properties(self) -> list[CustomProperty]:
        stated = self.given.model_dump(by_alias=True, exclude_defaults=True)
        return [*(CustomProperty(*each) for each in stated.items()), *self.found.values()]

    def note(self, setting: str, value: object, why: str) -> None:
        if setting not in self.given.model_fields_set:
            self.found[setting] = CustomProperty(Dialect.model_fields[setting].alias or setting, value, why)

    def outline(self) -> Outline:
        return outline(self.space, self.path, Table(self.path.name, (), dialect=self.dialect), name=self.path.name)

    def read(self, columns: Sequence[Column], **settings: object) -> TypedRelation:
        table = Table(self.path.name, tuple(columns), dialect=self.dialect.model_copy(update=settings))
        return read_file(self.space, self.path, table, name=self.path.name)


def read_untyped(file: SampleFile, found: Outline) -> tuple[list[DraftColumn], TypedRelation]:
    """Return the columns and rows of a file that has no types of its own."""
    if found.lacks_header and "header" not in file.given.model_fields_set:
        found = _without_header(file, found.header_line)
    # Of two headers that differ only in case, the reader gets one, and refuses the file for the other.
    names = list({header.casefold(): header for header in found.headers if header.strip()}.values())
    if not (rows := _as_text(file, names, found.has_nulls) if names else None) or not rows.names:
        raise TidegateError(f"{file.path.name} names no columns. Give a file with a header, or with a record.")
    if total := _total_row(file, rows):
        line, labelled = total
        file.note("total_row", "skip", f"Line {line} is a row of totals, and is left out.")
        before = dict(file.found)
        columns, typed = _typed(file, rows, f"{sql.LINE} < {line}")
        if any(each.column.is_numeric for each in columns) and _is_total(file, columns, labelled):
            return columns, typed
        file.found = {name: each for name, each in before.items() if name != "total_row"}
    return _typed(file, rows, "true")


def _without_header(file: SampleFile, line: int) -> Outline:
    why = f"Line {line} looks like a row, not a header. Columns are taken in order: give them their names."
    file.note("header", False, why)
    found = file.outline()
    if found.header_line + 1 != line:
        raise TidegateError(
            f"The table in {file.path.name} seems to start on line {line}, with no header. Add one, or remove the "
            "lines above it. If that line is its header, pass --read header=true."
        )
    return found


def _as_text(file: SampleFile, names: Sequence[str], is_json: bool) -> TextRows:
    columns, padded = list(map(Column, names)), "Values are padded with spaces, which are stripped."
    skip = {} if "footnotes" in file.given.model_fields_set else {"footnotes": "skip"}
    try:
        text = file.read(columns, **skip)
    except UnreadableFile:
        # After a space, a quote opens a value only if spaces are stripped.
        file.note("trim", True, padded)
        text = file.read(columns, **skip)
    if text.footnotes:
        lines = prose.some(map(str, text.footnotes))
        file.note("footnotes", "skip", f"Notes below the table are left out, here on line {lines}.")
    rows = TextRows(file.space, text.relation, [n for n in names if n not in text.absent], is_json, file.dialect)
    shares = ", ".join(
        f"avg(({sql.name(name)} <> nullif({trimmed(sql.name(name))}, ''))::INTEGER) > 0.5" for name in rows.names
    )
    if not is_json and rows.names and any(file.space.row(f"select {shares} from (from {text.relation} limit 1000)")):
        file.note("trim", True, padded)
        return replace(rows, relation=file.read(columns).relation, dialect=file.dialect)
    return rows


def _total_row(file: SampleFile, rows: TextRows) -> tuple[int, str] | None:
    """Return the last line, and the column in which it says Total, if it does."""
    last = f"select {sql.LINE}, {sql.names(rows.names)} from {rows.relation} order by {sql.LINE} desc limit 1"
    for line, *values in () if rows.is_json or file.given.total_row == "keep" else file.space.rows(last):
        for name, value in zip(rows.names, values, strict=True):
            if is_total_label(value):
                return line, name
    return None


def _is_total(file: SampleFile, columns: list[DraftColumn], labelled: str) -> bool:
    """It is, if its label stands in a column of another type, or the reader finds that it adds up the rows."""
    if file.given.total_row or any(each.column.name == labelled and each.column.type != "VARCHAR" for each in columns):
        return True
    with suppress(UnreadableFile):
        file.read([each.column for each in columns], total_row=None)
        return False
    return True


def _typed(file: SampleFile, text: TextRows, kept: str) -> tuple[list[DraftColumn], TypedRelation]:
    rows = text.stripped(kept)
    doubts = _find_null_values(file, rows)
    if "null_values" in file.found:
        rows = replace(rows, relation=file.read(list(map(Column, rows.names))).relation).stripped(kept)
    _find_decimal_separator(file, rows)
    columns = guessed_columns(replace(rows, dialect=file.dialect))
    for each in columns:
        each.note = doubts.get(each.column.name, each.note)
    return columns, proven(file.space, columns, file.read)


def _find_null_values(file: SampleFile, rows: TextRows) -> dict[str, str]:
    """Note the likes of n/a that keep a column from having a type. Return a note for each column that stays text."""
    # In JSON a bare NaN is no text, so `nullValues` would not reach it.
    known = sql.texts(word for word in NO_VALUE if word != "nan" or not rows.is_json)
    values = {name: sql.name(name) for name in rows.names}
    are_null = {name: f"lower({value}) in ({known})" for name, value in values.items()}
    lists = ", ".join(f"list(distinct {values[name]}) filter ({test})" for name, test in are_null.items())
    found = zip(rows.names, file.space.row(f"select {lists} from {rows.relation}"), strict=True)
    if not (words := {name: set(listed) for name, listed in found if listed}):
        return {}
    others = ", ".join(f"case when not {are_null[name]} then {values[name]} end as {sql.name(name)}" for name in words)
    without = replace(rows, relation=f"(select {others}, {sql.LINE} from {rows.relation})", names=list(words))
    typed = [each.column.name for each in guessed_columns(without) if each.column.type != "VARCHAR"]
    texts = [name for name in words if name not in typed and without.has(name, ".")]
    in_text = {word: name for name in texts for word in words[name] if word.lower() in _ALSO_WORDS}
    if meant := sorted({word for name in typed if words[name].isdisjoint(in_text) for word in words[name]}):
        file.note("null_values", ("", *meant), f"{prose.some(map(prose.quoted, meant))} is read as no value.")
    return {
        name: f"Left as text: {prose.quoted(word)} may stand for no value in {name}, but {in_text[word]} has it too. "
        "If it means that in both, list it in the custom property nullValues."
        for name in typed
        for word in sorted(words[name] & in_text.keys())
    }


def _find_decimal_separator(file: SampleFile, rows: TextRows) -> None:
    """Where a column's own values leave 1,200 or 1.200 open, the file's other columns may settle it."""
    # Only a mark before three digits leaves it open.
    unsure = [name for name in rows.names if rows.has(name, r"[.,]\d{3}(\D|$)")]
    possible = {name: rows.separators(name) for name in rows.names} if unsure else {}
    settled = {marks[0]: name for name, marks in possible.items() if len(marks) == 1}
    if len(settled) == 1:
        ((mark, witness),) = settled.items()
        doubtful = "," if mark == "." else "[.,]"
        if any(len(marks) == 2 and rows.has(name, doubtful) for name, marks in possible.items()):
            file.note(
                "decimal_separator", mark, f'The decimal separator is "{mark}" in {witness}, and so in all columns.'
            )
