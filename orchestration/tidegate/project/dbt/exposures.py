"""The copies that dbt exposures declare in `meta.tidegate`."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from tidegate import sql
from tidegate.errors import InvalidProject, suggest
from tidegate.project.contracts.comparison_settings import ComparisonSettings
from tidegate.project.contracts.copies import VARIABLE, Address, Consent, Copy, CopyFormat, Hook
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Table
from tidegate.project.data_classes import Clearance
from tidegate.project.dbt.graph import Graph
from tidegate.project.documents import Problems, YamlNode, read_model
from tidegate.project.odcs.statements import read_statement
from tidegate.project.project import Product
from tidegate.project.reconciliation import check_select, expression
from tidegate.project.settings.cluster import is_s3_url

_FORMS = (
    "Name a .csv, .parquet or .xlsx file, here or at s3://BUCKET/, FILE.duckdb#TABLE, "
    "postgresql://HOST/DATABASE#TABLE or iceberg://CATALOG#NAMESPACE.TABLE"
)
_PASSWORD = re.compile(r"://[^:/@]*:(.*)@|password=([^&#]*)", re.IGNORECASE | re.DOTALL)


def _spells_a_password(url: str) -> bool:
    return any(not VARIABLE.fullmatch(found[1] or found[2] or "${none}") for found in _PASSWORD.finditer(url))


class HookOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    command: tuple[str, ...] = ()
    url: str = ""
    headers: dict[str, str] = {}
    timeout: float = Field(default=60, gt=0, le=3600)

    @field_validator("command", mode="before")
    @classmethod
    def _in_words(cls, value: object) -> object:
        return shlex.split(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either a `command` or a `url`")
        if self.url and (not self.url.startswith(("http://", "https://", "${")) or _spells_a_password(self.url)):
            raise ValueError("Give an http:// or https:// URL, and put credentials in `headers`, written ${NAME}")
        return self


class ConsentOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    table: str
    key: str
    purpose: str = Field(min_length=1)
    column: str | None = None

    def consent(self) -> Consent:
        return Consent(self.table, self.key, self.purpose, self.column or self.key)


class CopyOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: str = Field(default="", alias="copy")
    managed: bool = True
    columns: tuple[str, ...] | None = Field(default=None, min_length=1)
    where: str | None = None
    provisional: bool = False
    side_effects: bool = False
    escape_formulas: bool = True
    after_delivery: HookOptions | None = None
    dialect: Dialect = Dialect()
    comparison: ComparisonSettings = ComparisonSettings()
    query: str | None = None
    expect: str | None = None
    clearance: Clearance | None = None
    role: str | None = Field(default=None, min_length=1)
    roles: tuple[str, ...] = ()
    consent: ConsentOptions | None = None


def read_copies(graph: Graph, products: dict[str, Product], problems: Problems) -> dict[str, Copy]:
    copies: dict[str, Copy] = {}
    for exposure in graph.manifest["exposures"].values():
        meta = (exposure.get("meta") or {}) | (exposure["config"].get("meta") or {})
        if "tidegate" in meta:
            with problems:
                copies[exposure["name"]] = _read_copy(exposure, meta["tidegate"], graph, products, copies)
    return copies


def _read_copy(
    exposure: dict[str, Any], meta: object, graph: Graph, products: dict[str, Product], others: dict[str, Copy]
) -> Copy:
    name = exposure["name"]
    place = graph.sources.place(exposure["original_file_path"], "exposures", name, "tidegate")
    options = read_model(CopyOptions, place, meta)
    read = [product.name for product in products.values() if product.node in exposure["depends_on"]["nodes"]]
    if not read or (len(read) > 1 and options.target):
        raise place.error(
            f"The copy {name} depends on {len(read)} products.", "Make it depend on exactly one model with a contract."
        )
    if name in products:
        raise place.error(f"The copy {name} is named like a product, so a hold would stop both.", "Rename it.")
    owner = exposure["owner"].get("name") or exposure["owner"].get("email")
    hook, table = options.after_delivery, products[read[0]].table.as_read
    copy = Copy(
        name=name,
        product=read[0],
        target=options.target,
        managed=options.managed and bool(options.target),
        owner=owner[0] if isinstance(owner, list) else owner,
        description=exposure["description"].strip(),
        columns=options.columns,
        where=options.where and expression(place, options.where),
        provisional=options.provisional,
        side_effects=options.side_effects,
        escape_formulas=options.escape_formulas,
        after_delivery=Hook(hook.command, hook.url, tuple(hook.headers.items()), hook.timeout) if hook else None,
        dialect=options.dialect,
        comparison=options.comparison,
        query=options.query and read_statement(YamlNode(place.file, place.line, text=options.query), read[0], None)[0],
        expect=options.expect and expression(place, options.expect),
        also_reads=tuple(read[1:]),
        clearance=options.clearance,
        role=options.role,
        roles=tuple(dict.fromkeys(options.roles)),
        consent=options.consent.consent() if options.consent else None,
    )
    mistakes = [*_address_mistakes(copy, others), *_option_mistakes(copy, table, options.model_fields_set)]
    mistakes += _consent_mistakes(copy, products)
    if mistakes:
        raise InvalidProject(place.problem(*mistake) for mistake in mistakes)
    if copy.where:
        check_select(place, f"`where` of {name}", f"select * from {sql.name(table.name)} where {copy.where}", [table])
    if copy.query:
        answer = f"select * from (\n{copy.query}\n) where {copy.expect or 'true'}"
        check_select(place, f"query of {name}", answer, [products[each].table.as_read for each in read])
    return copy


def _is_a_place(address: Address) -> bool:
    location = address.location
    return "://" not in location or is_s3_url(location) or re.fullmatch(r"iceberg://[\w.-]+", location) is not None


def _address_mistakes(copy: Copy, others: dict[str, Copy]) -> Iterator[tuple[str, str]]:
    """None of these quotes the target, which may hold a password."""
    address = copy.address
    if address.kind is CopyFormat.NONE:
        if not copy.query:
            yield f"{copy.name} has neither a `copy` nor a `query`.", "Say what it reads, or how to repeat its task."
    elif _spells_a_password(copy.target):
        yield f"The copy {copy.name} spells out a password.", "Write ${NAME} in its place, and export that variable."
    elif address.kind is not CopyFormat.POSTGRESQL and (VARIABLE.search(copy.target) or not _is_a_place(address)):
        yield f"The copy {copy.name} is at no plain path, and in no PostgreSQL database.", f"{_FORMS}."
    elif address.kind is CopyFormat.ICEBERG and len(address.table) != 2:
        yield f"The copy {copy.name} names no table.", "End it with #NAMESPACE.TABLE."
    elif address.kind is CopyFormat.DUCKDB and address.is_remote and copy.managed:
        yield f"Tidegate cannot write one table of {address.location}.", f"{_FORMS}, or set `managed: false`."
    elif address.kind in (CopyFormat.DUCKDB, CopyFormat.POSTGRESQL) and len(address.table) not in (1, 2):
        yield f"The copy {copy.name} names no table.", "End it with #TABLE or #SCHEMA.TABLE."
    elif copy.managed and (address.kind is CopyFormat.FILE or address.location.endswith((".sqlite", ".sqlite3"))):
        yield f"Tidegate cannot write {copy.target}.", f"{_FORMS}, or set `managed: false`."
    elif twin := next((other for other in others.values() if _spot(other) == _spot(copy)), None):
        yield f"{twin.name} is kept at {copy.target} too.", "Give each copy its own file or table."


def _consent_mistakes(copy: Copy, products: dict[str, Product]) -> Iterator[tuple[str, str]]:
    if not (consent := copy.consent):
        return
    if not copy.target:
        yield f"`consent` does nothing for {copy.name}, because it has no `copy`.", "Remove it."
    if consent.table not in products:
        yield (
            f"The consent table {consent.table} is no product, so no gate audits it.",
            suggest(consent.table, products),
        )
        return
    given, own = products[consent.table].table, products[copy.product].table
    for table, column in ((given, consent.key), (given, "purpose"), (given, "granted"), (own, consent.column)):
        if column not in table.column_names:
            yield f"{table.name} has no column {column}, which consent needs.", suggest(column, table.column_names)
    if "granted" in given.column_names and given.column("granted").type != "BOOLEAN":
        yield f"`granted` of {given.name} is not a boolean.", "Make it one."


def _spot(copy: Copy) -> tuple[str, ...]:
    address = copy.address
    schema = "public" if address.kind is CopyFormat.POSTGRESQL else "main"
    return os.path.normpath(address.location), *(schema, *address.table)[-2:]


def _option_mistakes(copy: Copy, table: Table, given: set[str]) -> Iterator[tuple[str, str]]:
    for column in (*(copy.columns or ()), *copy.comparison.ignore, *copy.comparison.columns):
        if column not in table.column_names:
            yield f"{table.name} has no column {column}.", suggest(column, table.column_names)
    if copy.columns and len(set(copy.columns)) < len(copy.columns):
        yield f"{copy.name} lists a column twice.", "List each once."
    if copy.expect and not copy.query:
        yield f"{copy.name} has `expect`, but no `query`.", "Add the query whose rows it tests."
    if copy.roles and (copy.role or copy.address.kind is not CopyFormat.POSTGRESQL or not copy.managed):
        message = f"{copy.name} has `roles`, which are for a PostgreSQL table that Tidegate writes, with no `role`."
        yield message, "To give a copy what one role sees, write `role: NAME` alone."
    unused = {"dialect", "comparison"} if copy.managed else {"after_delivery", "escape_formulas"}
    what = "Tidegate writes it" if copy.managed else "Tidegate does not write it"
    if not copy.target:
        unused, what = unused | {"columns", "where", "dialect", "comparison", "role", "clearance"}, "it has no `copy`"
    for option in sorted(given & unused):
        yield f"`{option}` does nothing for {copy.name}, because {what}.", "Remove it."
