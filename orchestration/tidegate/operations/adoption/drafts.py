"""A draft contract, and its text: plain ODCS, laid out for a person to go through."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tidegate.project.contracts.tables import Column

_WIDTH = 120
_LOGICAL: dict[str, Mapping[str, object]] = {
    "VARCHAR": {"logicalType": "string"},
    "BOOLEAN": {"logicalType": "boolean"},
    "BIGINT": {"logicalType": "integer"},
    "INTEGER": {"logicalType": "integer", "physicalType": "integer"},
    "SMALLINT": {"logicalType": "integer", "physicalType": "smallint"},
    "DOUBLE": {"logicalType": "number"},
    "DATE": {"logicalType": "date"},
    "TIME": {"logicalType": "time"},
    "TIMESTAMP": {"logicalType": "timestamp"},
    "TIMESTAMPTZ": {"logicalType": "timestamp", "physicalType": "timestamptz"},
    "JSON": {"physicalType": "json"},
}
# Other tools read YAML 1.1, which takes these for booleans.
_RESERVED = re.compile(r"y|n|yes|no|on|off|true|false|null", re.IGNORECASE)


@dataclass(frozen=True)
class Guess:
    """A rule that today's data suggests."""

    rule: Mapping[str, object]
    evidence: str
    # Otherwise it only warns.
    blocks: bool = False


@dataclass(frozen=True)
class CustomProperty:
    """A custom property, and why it is there."""

    name: str
    value: object
    why: str = ""


@dataclass
class DraftColumn:
    column: Column
    description: str = ""
    required: bool = False
    unique: bool = False
    is_personal: bool = False
    codes: tuple[object, ...] = ()
    refers_to: list[str] = field(default_factory=list)
    guesses: list[Guess] = field(default_factory=list)
    note: str = ""


@dataclass
class DraftContract:
    name: str
    columns: list[DraftColumn]
    # What it was drafted from, and what its reader should know.
    notes: list[str]
    description: str = ""
    physical_name: str | None = None
    owner: str | None = None
    server: Mapping[str, object] | None = None
    key: tuple[str, ...] = ()
    key_is_guessed: bool = False
    partition_column: str | None = None
    extras: list[CustomProperty] = field(default_factory=list)
    service_levels: list[dict[str, object]] = field(default_factory=list)
    guesses: list[Guess] = field(default_factory=list)

    def column(self, name: str) -> DraftColumn | None:
        """dbt's YAML may spell a name in another case, or in quotes."""
        wanted = name.strip('"').lower()
        return next((each for each in self.columns if each.column.name.lower() == wanted), None)

    @property
    def guess_count(self) -> int:
        return self.key_is_guessed + len(self.guesses) + sum(len(each.guesses) for each in self.columns)

    @property
    def file_name(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.name) + ".odcs.yaml"


def inline(value: object) -> str:
    """Write any value as YAML, on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    if re.fullmatch(r"[A-Za-z_]([\w ./()+-]*[\w.)+])?", value) and not _RESERVED.fullmatch(value):
        return value
    if value.isprintable():
        return "'" + value.replace("'", "''") + "'" if '"' in value else json.dumps(value, ensure_ascii=False)
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else _escaped(c) for c in value) + '"'


def _escaped(character: str) -> str:
    return {"\n": "\\n", '"': '\\"', "\\": "\\\\"}.get(character) or f"\\U{ord(character):08x}"


def comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    lead = f"{indent}# "
    return textwrap.wrap(printable, _WIDTH, initial_indent=lead, subsequent_indent=lead, break_long_words=False)


def _entry(key: str, value: object, indent: str) -> list[str]:
    line = f"{indent}{key}: {inline(value)}"
    if isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable() and not value[0].isspace():
        return [f"{indent}{key}: |-", *(f"{indent}  {part}".rstrip() for part in value.split("\n"))]
    if len(line) > _WIDTH and isinstance(value, Mapping):
        return [f"{indent}{key}:", *_entries(value, indent + "  ")]
    if len(line) > _WIDTH and isinstance(value, list):
        return [f"{indent}{key}:", *(f"{indent}  - {inline(item)}" for item in value)]
    return [line]


def _entries(entries: Mapping[str, object], indent: str) -> list[str]:
    return [line for key, value in entries.items() for line in _entry(key, value, indent)]


def list_item(entries: Mapping[str, object], indent: str, *, may_be_one_line: bool = True) -> list[str]:
    if may_be_one_line and len(line := f"{indent}- {inline(entries)}") <= _WIDTH:
        return [line]
    first, *rest = _entries(entries, indent + "  ")
    return [f"{indent}- {first.lstrip()}", *rest]


def _quality(guesses: list[Guess], indent: str) -> Iterator[str]:
    if guesses:
        yield f"{indent}quality:"
    for guess in guesses:
        severity = "error" if guess.blocks else "warning"
        entries = {**guess.rule, "severity": severity, "description": f"Guess: {guess.evidence}."}
        yield from list_item(entries, indent + "  ")


def column_entries(
    drafted: DraftColumn, key: tuple[str, ...] = (), partition_column: str | None = None
) -> dict[str, object]:
    column, in_key = drafted.column, drafted.column.name in key
    typed = _LOGICAL.get(column.type) or {"logicalType": "number", "physicalType": column.type.lower()}
    if (column.native or "").endswith("]"):
        typed = {"logicalType": "array"}
    elif (column.native or "").startswith(("STRUCT", "MAP")):
        typed = {"logicalType": "object"}
    entries = {
        "name": column.name,
        "description": drafted.description,
        **typed,
        "classification": "pii" if drafted.is_personal else None,
        "primaryKey": in_key,
        "required": drafted.required and not in_key,
        "unique": drafted.unique and key != (column.name,),
        "partitioned": column.name == partition_column,
        "enum": [{"value": code} for code in drafted.codes],
        "relationships": [{"to": other} for other in drafted.refers_to],
        "customProperties": [{"property": "duckdbType", "value": column.native}] if column.native else [],
    }
    entries = {name: value for name, value in entries.items() if value}
    if in_key and not drafted.required:
        entries["required"] = False
    return entries


def _column(draft: DraftContract, drafted: DraftColumn) -> Iterator[str]:
    entries = column_entries(drafted, draft.key, draft.partition_column)
    yield from comment(drafted.note, " " * 6)
    yield from list_item(entries, " " * 6, may_be_one_line=False)
    yield from _quality(drafted.guesses, " " * 8)


def written(draft: DraftContract) -> str:
    lines = [line for note in draft.notes for line in comment(note)]
    if draft.guess_count:
        lines += comment("A guess with `severity: warning` only warns, and any other blocks. Delete one that is wrong.")
    name = inline(draft.name)
    lines += ["apiVersion: v3.2.0", "kind: DataContract", f"id: {name}", "version: 0.1.0", "status: draft"]
    lines += [f"team: {inline({'name': draft.owner})}"] if draft.owner else []
    lines += ["servers:", *list_item(draft.server, "  ")] if draft.server else []
    lines += ["slaProperties:"] if draft.service_levels else []
    lines += [line for level in draft.service_levels for line in list_item(level, "  ")]
    about = {"name": draft.name, "physicalName": draft.physical_name, "description": draft.description}
    lines += ["schema:", *list_item({key: value for key, value in about.items() if value}, "  ", may_be_one_line=False)]
    lines += ["    customProperties:"] if draft.extras else []
    for extra in draft.extras:
        lines += [*comment(extra.why, " " * 6), *list_item({"property": extra.name, "value": extra.value}, " " * 6)]
    lines += ["    properties:", *(line for column in draft.columns for line in _column(draft, column))]
    return "\n".join([*lines, *_quality(draft.guesses, " " * 4)]) + "\n"
