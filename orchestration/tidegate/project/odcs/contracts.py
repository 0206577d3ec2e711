"""One contract file as tables."""

from collections import Counter
from dataclasses import asdict, dataclass, replace

from tidegate import digests
from tidegate.errors import suggest
from tidegate.project import documents
from tidegate.project.contracts.comparison_settings import ComparisonProperty
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.rules import Rule, Severity
from tidegate.project.contracts.tables import ADJUSTMENT, CatalogEntry, Column, Load, Table, VersionPolicy, Window
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.columns import read_column
from tidegate.project.odcs.implied_rules import column_rules, table_rules
from tidegate.project.odcs.nested_rules import nested_rules
from tidegate.project.odcs.options import TableGuard, TableOptions, custom_properties, read_options, report_misspelt
from tidegate.project.odcs.quality_rules import quality_rules
from tidegate.project.odcs.servers import feed_server, read_landing
from tidegate.project.odcs.sla import read_service_levels
from tidegate.project.odcs.standard import validate_against_standard, without_empty_keys
from tidegate.project.odcs.statements import SqlDialects, read_time_query, sql_dialects
from tidegate.project.partitions import Grain


@dataclass(frozen=True)
class Contract:
    id: str
    file: str
    tables: tuple[Table, ...]
    # Relationships may name a table or a column by its `id`. Keyed by (table,) and by (table name, column).
    names_by_id: dict[tuple[str, ...], str]


@dataclass(frozen=True)
class ReadingMode:
    """What a project's settings say about reading contracts."""

    strict: bool = True
    # Spark gets a query as it was written.
    translates: bool = True
    # Where no service level is measured, a mistake in one stops nothing.
    measures: bool = True


def read_contract(content: bytes, file: str, problems: Problems, mode: ReadingMode | None = None) -> Contract:
    """Read what can be read, and add each mistake to `problems`. Raises if the file is no contract at all."""
    document = without_empty_keys(documents.parse(content, file))
    validate_against_standard(document, problems)
    tables = []
    names_by_id: dict[tuple[str, ...], str] = {}
    for node in document["schema"]:
        with problems:
            tables.append(_read_table(node, document, problems, mode or ReadingMode()))
        names_by_id[node["id"].text,] = node["name"].text
        for column in node["properties"]:
            names_by_id[node["name"].text, column["id"].text] = column["name"].text
    return Contract(document["id"].text, file, tuple(tables), names_by_id)


def _read_table(node: YamlNode, document: YamlNode, problems: Problems, mode: ReadingMode) -> Table:
    server = feed_server(document, node["name"].text)
    properties = custom_properties(document, server, node)
    if server["encoding"]:
        properties.setdefault("encoding", server["encoding"])
    report_misspelt(properties, problems, TableOptions, TableGuard, Dialect, ComparisonProperty)
    options = read_options(TableOptions, properties, node)
    columns = _read_columns(node, problems)
    partition_column = _partition_column(node)
    landing = read_landing(server, node, options.extract, partition_column)
    dated_source = landing and (":start" in landing.query if landing.query else PathPattern(landing.path).has_partition)
    grain = options.grain or Grain.DAY if partition_column or dated_source else None
    keyed = [column for column in node["properties"] if column["primaryKey"].value]
    keyed.sort(key=lambda column: max(column["primaryKeyPosition"].value or 0, 0))
    table = Table(
        name=node["name"].text,
        columns=tuple(column for _, column in columns),
        key=tuple(column["name"].text for column in keyed),
        grain=grain,
        partition_column=partition_column,
        window=Window(**options.input_window.model_dump()) if options.input_window else None,
        load=options.load or (Load.APPEND if grain else Load.SNAPSHOT),
        look_ahead=options.look_ahead,
        policy=options.version_policy,
        landing=landing and replace(landing, dbt_secrets=options.dbt_secrets),
        dialect=read_options(Dialect, properties, node),
        comparison=read_options(ComparisonProperty, properties, node).comparison,
        physical_name=node["physicalName"].value,
        contract=document["id"].text,
        contract_version=document["version"].text,
        owner=_owner(document["team"]),
        deprecated=bool(node["deprecated"].value) or document["status"].text in ("deprecated", "retired"),
        strict=mode.strict,
        needs_approval=options.needs_approval,
        accept_until=options.accept_until,
        declared=options.reconcile,
        tier=options.tier,
        clearance=read_options(TableGuard, properties, node).clearance,
        description=(node["description"] or document["description"]["purpose"]).text.strip(),
        listing=_listing(node, document),
        file=node.file,
        line=node.line,
    )
    if table.load is Load.UPSERT and not table.key:
        raise properties["load"].error("upsert needs a key to replace rows by.", "Mark a column `primaryKey: true`.")
    if table.policy is VersionPolicy.COMPENSATE:
        table = replace(table, amounts=_amounts(table, options, properties))
    noted = Problems()
    service = read_service_levels(document, table, options, noted)
    problems.extend(problem if mode.measures else replace(problem, warning=True) for problem in noted)
    if options.loaded_at_query:
        service = replace(service, age_query=read_time_query(properties["loadedAtQuery"], table))
    dialects = sql_dialects(document, strict=mode.strict) if mode.translates else SqlDialects()
    table = replace(table, rules=_read_rules(node, columns, table, dialects, problems), service=service)
    return replace(table, digest=_digest(table))


def _amounts(table: Table, options: TableOptions, properties: dict[str, YamlNode]) -> tuple[str, ...]:
    policy, fixed = properties["versionPolicy"], (*table.key, table.partition_column)
    numbers = tuple(column.name for column in table.columns if column.is_numeric and column.name not in fixed)
    if ADJUSTMENT in (name.lower() for name in table.column_names):
        raise policy.error(f"compensate adds the column {ADJUSTMENT} itself.", "Remove or rename it here.")
    if not numbers:
        raise policy.error("compensate needs a number column outside the key to adjust.", "Add one, or use revise.")
    for name in options.amounts:
        if name not in numbers:
            raise properties["amounts"].error(f"{name} is no number column outside the key.", suggest(name, numbers))
    return tuple(dict.fromkeys(options.amounts)) or numbers


def _read_columns(node: YamlNode, problems: Problems) -> list[tuple[YamlNode, Column]]:
    found = Problems()
    columns: list[tuple[YamlNode, Column]] = []
    holders: dict[str, str] = {}
    for entry in node["properties"]:
        with found:
            column = read_column(entry, problems)
            for spelling in {spelling.casefold() for spelling in (column.name, *column.aliases)}:
                if spelling in holders:
                    message = f"{spelling} already names the column {holders[spelling]}."
                    raise entry.error(message, "Rename one of them.")
                holders[spelling] = column.name
            columns.append((entry, column))
    found.raise_errors()
    return columns


def _read_rules(
    node: YamlNode, columns: list[tuple[YamlNode, Column]], table: Table, dialects: SqlDialects, problems: Problems
) -> tuple[Rule, ...]:
    found: list[Rule] = []
    for entry, column in columns:
        with problems:
            found.extend(column_rules(entry, column, table))
    with problems:
        found.extend(table_rules(node, table))
    for owner, subject in (*columns, (node, None)):
        for entry in owner["quality"]:
            with problems:
                found.extend(quality_rules(entry, table, subject, dialects))
    for entry, column in columns:
        with problems:
            found.extend(nested_rules(entry, column, table, dialects) if column.type == "JSON" else ())
    if not table.strict:
        found = [replace(rule, severity=Severity.INFO, rejection=None) if rule.strict else rule for rule in found]
    # Waivers and results name a rule by its id, so no two may share one.
    seen: Counter[str] = Counter()
    for index, rule in enumerate(found):
        seen[rule.id] += 1
        if seen[rule.id] > 1:
            found[index] = replace(rule, id=f"{rule.id}.{seen[rule.id]}")
    return tuple(found)


def _partition_column(node: YamlNode) -> str | None:
    """The standard allows several partition columns. Tidegate's is the first that can hold a time."""
    marked = [column for column in node["properties"] if column["partitioned"].value]
    marked.sort(key=lambda column: column["logicalType"].text not in ("date", "timestamp"))
    return marked[0]["name"].text if marked else None


def _listing(node: YamlNode, document: YamlNode) -> CatalogEntry:
    def tags(*owners: YamlNode) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tag.text for owner in owners for tag in owner["tags"]))

    columns = {column["name"].text: column for column in node["properties"]}
    return CatalogEntry(
        domain=document["domain"].text,
        tags=tags(document, node),
        term=node["businessName"].text,
        column_tags={name: tags(column) for name, column in columns.items() if column["tags"]},
        column_terms={name: column["businessName"].text for name, column in columns.items() if column["businessName"]},
    )


def _owner(team: YamlNode) -> str | None:
    if team["name"]:
        return team["name"].text
    members = list(team["members"] if isinstance(team.value, dict) else team)
    owners = [member for member in members if "owner" in member["role"].text.lower() and not member["dateOut"]]
    return owners[0]["username"].text if owners else None


def _digest(table: Table) -> str:
    columns: list[object] = [
        (column.name, column.type, column.aliases, column.formats, column.timezone) for column in table.columns
    ]
    columns += [column.name for column in table.columns if column.dropped]
    judged = [asdict(replace(rule, line=0, dimension=None)) for rule in table.rules if table.strict or not rule.strict]
    # A digest that changed with Tidegate's version would have every partition built again.
    for rule in judged:
        del rule["strict"]
        if not rule["threshold"]["also"]:
            del rule["threshold"]["also"]
    reading = (table.dialect.model_dump(exclude_defaults=True), table.landing and table.landing.format)
    return digests.of(
        columns, judged, reading, table.key, table.grain, table.partition_column, table.window, table.load
    )
