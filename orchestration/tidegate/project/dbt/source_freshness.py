"""dbt's source `freshness` as a contract's service levels, and where a contract falls short of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tidegate.errors import InvalidProject, Problem, TidegateError
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.graph import Graph
from tidegate.project.documents import YamlNode
from tidegate.project.odcs.statements import read_time_query
from tidegate.project.project import Feed

_PROPERTIES = {"error_after": "freshness", "warn_after": "freshnessWarning"}
_LONGEST = 100_000


class NotEnforceable(TidegateError):
    """Its message is the reason, as a clause."""


@dataclass(frozen=True)
class SourceFreshness:
    # The count and the period, by the contract's name for the limit.
    limits: Mapping[str, tuple[int, str]]
    # One of the two tells the age.
    column: str | None = None
    query: str | None = None

    def limit(self, name: str) -> timedelta:
        count, period = self.limits[name]
        return timedelta(**{f"{period}s": count})

    def entries(self, table: str) -> list[dict[str, object]]:
        """Return it as `slaProperties`."""
        element = {"element": f"{table}.{self.column}"} if self.column else {}
        return [
            {"property": name, "value": count, "unit": f"{period}s", **element}
            for name, (count, period) in self.limits.items()
        ]


def _limits(source: Mapping[str, Any]) -> dict[str, tuple[int, str]]:
    """dbt has merged what the project, the source and the table say."""
    given = {name: (source.get("freshness") or {}).get(key) or {} for key, name in _PROPERTIES.items()}
    return {name: (t["count"], t["period"]) for name, t in given.items() if t.get("count") is not None and t["period"]}


def freshness_of(source: Mapping[str, Any], table: Table) -> SourceFreshness | None:
    """Return what dbt asks of a source, if anything. Raises `NotEnforceable`."""
    if not (limits := _limits(source)):
        return None
    if not all(0 < count < _LONGEST for count, _ in limits.values()):
        raise NotEnforceable(f"a count has to be above 0 and below {_LONGEST:,}")
    field, condition = (source.get("loaded_at_field") or "").strip(), source["freshness"].get("filter")
    if written := source.get("loaded_at_query"):
        names = r"\s*,\s*".join(f"['\"]{re.escape(source[key])}['\"]" for key in ("source_name", "name"))
        query = re.sub(rf"\{{\{{-?\s*(this|source\(\s*{names}\s*\))\s*-?\}}\}}", "{object}", written).strip()
        if re.search(r"\{[{%#]", query):
            raise NotEnforceable("its loaded_at_query has other Jinja than {{ this }}")
    elif not field:
        raise NotEnforceable("it has no loaded_at_field or loaded_at_query, so dbt-duckdb cannot check it either")
    else:
        dated = {c.name.lower(): c.name for c in table.columns if c.type.startswith("TIMESTAMP") or c.type == "DATE"}
        if not condition and "." not in table.name and (column := dated.get(field.strip('"').lower())):
            return SourceFreshness(limits, column)
        query = f"select max({field}) from {{object}}" + (f" where {condition.strip()}" if condition else "")
    try:
        time_statement(query, table)
    except InvalidProject as invalid:
        said = invalid.problems[0].message.rstrip(".")
        raise NotEnforceable(said[0].lower() + said[1:]) from None
    return SourceFreshness(limits, query=query)


def time_statement(query: str, table: Table) -> str:
    return read_time_query(YamlNode("", 1, query, query), table)


def freshness_warnings(graph: Graph, feeds: Mapping[str, Feed]) -> Iterator[Problem]:
    tables = {feed.node: feed.table for feed in feeds.values()}
    sources = [source for source in graph.of_type("source") if _limits(source)]
    for source in sources:
        if table := tables.get(source["unique_id"]):
            yield from _shortfall(source, table, graph.place(source))
    if others := [source for source in sources if source["unique_id"] not in tables]:
        names = ", ".join(f"{source['source_name']}.{source['name']}" for source in others)
        message = f"dbt's freshness is not enforced for sources that have no contract: {names}."
        yield graph.place(others[0]).problem(message, "Check them with: dbt source freshness", warning=True)


def _shortfall(source: Mapping[str, Any], table: Table, place: YamlNode) -> Iterator[Problem]:
    said, levels = f"dbt's freshness of {source['source_name']}.{source['name']} is not enforced", table.service
    try:
        wanted = freshness_of(source, table)
    except NotEnforceable as reason:
        remedy = "Give it a loaded_at_field that the table's own rows answer, or check it with: dbt source freshness"
        yield place.problem(f"{said}: {reason}.", remedy, warning=True)
        return
    assert wanted
    # What stops a release earlier needs no warning later.
    own = {"freshness": [levels.freshness], "freshnessWarning": [levels.freshness, levels.freshness_warning]}
    edits = []
    if not all(any(limit and limit <= wanted.limit(name) for limit in own[name]) for name in wanted.limits) or (
        wanted.column and levels.age_column != wanted.column
    ):
        entries = (", ".join(f"{key}: {value}" for key, value in each.items()) for each in wanted.entries(table.name))
        edits.append(f"set these `slaProperties`: {', '.join(f'{{{entry}}}' for entry in entries)}")
    if levels.age_query != (wanted.query and time_statement(wanted.query, table)):
        named = "the custom property `loadedAtQuery`"
        edits.append(f"set {named} to `{wanted.query}`" if wanted.query else f"remove {named}")
    if edits:
        remedy = f"In {table.file}, {'; and '.join(edits)}."
        yield place.problem(f"{said} as it is written.", remedy, warning=True)
