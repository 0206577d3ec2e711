"""One contract file as tables, and the links between the tables of several."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from tidegate import digests
from tidegate.errors import Problem, nearest, suggest
from tidegate.project import documents, rules
from tidegate.project.comparison_settings import ComparisonProperty
from tidegate.project.dialect import Dialect
from tidegate.project.documents import Node, Problems
from tidegate.project.landing_paths import PathPattern
from tidegate.project.odcs.columns import read_column
from tidegate.project.odcs.implied_rules import column_rules, table_rules
from tidegate.project.odcs.options import TableOptions, custom_properties, read_options, report_misspelt
from tidegate.project.odcs.quality_rules import quality_rule
from tidegate.project.odcs.standard import hold_to_standard
from tidegate.project.partitions import Grain
from tidegate.project.rules import Rule
from tidegate.project.tables import Column, Landing, Load, Table, Window


@dataclass(frozen=True)
class Contract:
    id: str
    file: str
    tables: tuple[Table, ...]
    # Relationships may name a table or a column by its `id`. Keyed by (table,) and by (table name, column).
    names_by_id: dict[tuple[str, ...], str]


def read_contract(content: bytes, file: str, problems: Problems) -> Contract:
    """Read what can be read, and add each mistake to `problems`. Raises if the file is no contract at all."""
    document = documents.parse(content, file)
    hold_to_standard(document)
    tables = []
    names_by_id: dict[tuple[str, ...], str] = {}
    for node in document["schema"]:
        with problems:
            tables.append(_read_table(node, document, problems))
        names_by_id[node["id"].text,] = node["name"].text
        for column in node["properties"]:
            names_by_id[node["name"].text, column["id"].text] = column["name"].text
    return Contract(document["id"].text, file, tuple(tables), names_by_id)


def _read_table(node: Node, document: Node, problems: Problems) -> Table:
    server = _local_server(document, node["name"].text)
    properties = custom_properties(document, server, node)
    if server["encoding"]:
        properties.setdefault("encoding", server["encoding"])
    report_misspelt(properties, problems, TableOptions, Dialect)
    options = read_options(TableOptions, properties, node)
    columns = _read_columns(node, problems)
    landing = _landing(server, node["name"].text)
    dated_files = landing is not None and PathPattern(landing.path).has_partition
    partition_column = _partition_column(node)
    grain = options.grain or Grain.DAY if partition_column or dated_files else None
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
        landing=landing,
        dialect=read_options(Dialect, properties, node),
        comparison=read_options(ComparisonProperty, properties, node).comparison,
        physical_name=node["physicalName"].value,
        contract=document["id"].text,
        contract_version=document["version"].text,
        owner=_owner(document["team"]),
        tier=options.tier,
        description=(node["description"] or document["description"]["purpose"]).text.strip(),
        file=node.file,
        line=node.line,
    )
    if table.load is Load.UPSERT and not table.key:
        raise properties["load"].error("upsert needs a key to replace rows by.", "Mark a column `primaryKey: true`.")
    table = replace(table, rules=_read_rules(node, columns, table, problems))
    return replace(table, digest=_digest(table))


def _read_columns(node: Node, problems: Problems) -> list[tuple[Node, Column]]:
    found = Problems()
    columns: list[tuple[Node, Column]] = []
    holders: dict[str, str] = {}
    for entry in node["properties"]:
        with found:
            column = read_column(entry, problems)
            for spelling in {spelling.casefold() for spelling in (column.name, *column.aliases)}:
                if spelling in holders:
                    raise entry.error(
                        f"{spelling} already names the column {holders[spelling]}.", "Rename one of them."
                    )
                holders[spelling] = column.name
            columns.append((entry, column))
    found.raise_errors()
    return columns


def _read_rules(node: Node, columns: list[tuple[Node, Column]], table: Table, problems: Problems) -> tuple[Rule, ...]:
    found: list[Rule] = []
    for entry, column in columns:
        with problems:
            found.extend(column_rules(entry, column, table))
    with problems:
        found.extend(table_rules(node, table))
    for owner, subject in (*columns, (node, None)):
        for entry in owner["quality"]:
            with problems:
                found.append(quality_rule(entry, table, subject))
    # Waivers and results name a rule by its id, so no two may share one.
    seen: Counter[str] = Counter()
    for index, rule in enumerate(found):
        seen[rule.id] += 1
        if seen[rule.id] > 1:
            found[index] = replace(rule, id=f"{rule.id}.{seen[rule.id]}")
    return tuple(found)


def _partition_column(node: Node) -> str | None:
    """The standard allows several partition columns. Tidegate's is the first that can hold a time."""
    marked = [column for column in node["properties"] if column["partitioned"].value]
    marked.sort(key=lambda column: column["logicalType"].text not in ("date", "timestamp"))
    return marked[0]["name"].text if marked else None


def _local_server(document: Node, table: str) -> Node:
    local = [server for server in document["servers"] if server["type"].text == "local"]
    local.sort(key=lambda server: (server["server"].text != table, server["server"].text != "landing"))
    return local[0] if local else Node(document.file, document.line)


def _landing(server: Node, table: str) -> Landing | None:
    if not server:
        return None
    path = server["path"].text.replace("{object}", table).replace("{model}", table)
    return Landing(path, server["format"].text.lower(), server["path"].line)


def _owner(team: Node) -> str | None:
    if team["name"]:
        return team["name"].text
    members = list(team["members"] if isinstance(team.value, dict) else team)
    owners = [member for member in members if "owner" in member["role"].text.lower() and not member["dateOut"]]
    return owners[0]["username"].text if owners else None


def _digest(table: Table) -> str:
    columns = [(column.name, column.type, column.aliases, column.formats, column.timezone) for column in table.columns]
    judged = [asdict(replace(rule, line=0, dimension=None)) for rule in table.rules]
    reading = (table.dialect.model_dump(exclude_defaults=True), table.landing and table.landing.format)
    return digests.of(
        columns, judged, reading, table.key, table.grain, table.partition_column, table.window, table.load
    )


def link(contracts: Sequence[Contract], problems: Problems) -> dict[str, Table]:
    """Return all tables by name, with every name in a relationship or a query resolved."""
    tables: dict[str, Table] = {}
    files: dict[str, str] = {}
    for contract in contracts:
        if files.setdefault(contract.id, contract.file) != contract.file:
            message = f"{files[contract.id]} has the id {contract.id} too."
            problems.append(Problem(contract.file, 1, message, "Give each contract its own id."))
        for table in contract.tables:
            if twin := next((other for other in tables.values() if other.name.lower() == table.name.lower()), None):
                message = f"{table.name} is already described at {twin.file}:{twin.line}."
                remedy = "Remove one. If they are two tables, rename one and give its dbt name as physicalName."
                problems.append(Problem(table.file, table.line, message, remedy))
            tables.setdefault(table.name, table)
    names = {key: name for contract in contracts for key, name in contract.names_by_id.items()}
    return {
        name: replace(table, rules=tuple(_resolve(rule, table, tables, names, problems) for rule in table.rules))
        for name, table in tables.items()
    }


def _resolve(
    rule: Rule, table: Table, tables: dict[str, Table], names: dict[tuple[str, ...], str], problems: Problems
) -> Rule:
    place = Node(table.file, rule.line)

    def table_named(written: str) -> str:
        found = nearest(names.get((written,), written) if written not in tables else written, tables, cutoff=1)
        if found is None:
            raise place.error(f"No contract describes a table {written}.", suggest(written, tables))
        return found

    def columns_named(owner: Table, written: Iterable[str]) -> tuple[str, ...]:
        found = tuple(name if name in owner.column_names else names.get((owner.name, name), name) for name in written)
        for name in found:
            if name not in owner.column_names:
                raise place.error(f"{owner.name} has no column {name}.", suggest(name, owner.column_names))
        return found

    test = rule.test
    with problems:
        if isinstance(test, rules.Query):
            return replace(rule, test=replace(test, tables=tuple(table_named(name) for name in test.tables)))
        if isinstance(test, rules.Reference):
            target = tables[table_named(test.table)]
            ends = columns_named(table, test.columns), columns_named(target, test.to_columns)
            for own, other in zip(map(table.column, ends[0]), map(target.column, ends[1]), strict=True):
                if own.type != other.type and not (own.is_numeric and other.is_numeric):
                    raise place.error(
                        f"{own.name} is {own.type.lower()}, but {target.name}.{other.name} is {other.type.lower()}.",
                        "Give both ends of the relationship one type.",
                    )
            return replace(rule, test=rules.Reference(ends[0], target.name, ends[1]))
    return rule
