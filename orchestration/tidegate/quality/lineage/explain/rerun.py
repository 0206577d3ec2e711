"""Runs models again, and works back from some rows of the last one to the rows that they were made from.

Every model, CTE and subquery in a FROM becomes a table, so that each row has a number. One SELECT at a time, its joins
and filters are then run with those numbers carried along. Where that cannot tell rows apart, all of them are kept.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.quality.lineage.columns import is_summary
from tidegate.quality.lineage.parsing import DIALECT, qualified
from tidegate.quality.lineage.steps import ModelStep

ROW = "_tidegate_row"
_CUTS = ("limit", "offset", "sample")


@dataclass(frozen=True)
class _Part:
    table: str
    step: str
    query: exp.Expr


def _text(node: exp.Expr) -> str:
    return node.sql(DIALECT, comments=False)


def _same(pairs: list[tuple[str, str]]) -> str:
    return " and ".join(f"{one} is not distinct from {other}" for one, other in pairs) or "true"


def _own(query: exp.Expr) -> Iterator[exp.Expr]:
    return query.walk(prune=lambda node: node is not query and isinstance(node, exp.Query))


@dataclass
class Rerun:
    space: LocalWorkspace
    # By the name of a feed, product or model.
    tables: dict[str, str] = field(default_factory=dict)
    # By table: why more of its rows are wanted than may be needed.
    wider: dict[str, set[str]] = field(default_factory=dict)
    _parts: list[_Part] = field(default_factory=list)
    _made: list[str] = field(default_factory=list)

    def add_rows(self, name: str, rows: str) -> None:
        self.tables[name] = self._new_table(rows)

    def add_step(self, step: ModelStep) -> None:
        known = {(each.schema.lower(), each.identifier.lower()): self.tables[each.name] for each in step.sources}
        self.tables[step.name] = self._split(step.name, qualified(step.sql or "", step.sources), known, [])

    def wanted(self, table: str) -> str:
        return f"(from {table} where {ROW} in (from {table}_wanted))"

    def want(self, table: str, numbers: str) -> None:
        self.space.run(f"insert into {table}_wanted {numbers}")

    def want_all(self, table: str, reason: str) -> None:
        self.want(table, f"select {ROW} from {table}")
        self.wider[table].add(reason)

    def work_back(self) -> None:
        for part in reversed(self._parts):
            for table in self._read_by(part.query):
                self.wider[table] |= self.wider[part.table]
            try:
                self._narrow(part)
            except EngineError:
                self._widen(part.query, f"the rows of {part.step} cannot be followed through its SQL")

    def run_on_wanted(self, inputs: list[str]) -> None:
        for name in inputs:
            self.space.run(f"delete from {self.tables[name]} where {ROW} not in (from {self.tables[name]}_wanted)")
        for part in self._parts:
            self._fill(part.table, f"({_text(part.query)})")

    def close(self) -> None:
        for table in self._made:
            self.space.run(f"drop table {table}; drop table {table}_wanted")

    def _fill(self, table: str, rows: str) -> None:
        self.space.run(f"create or replace table {table} as select *, row_number() over () as {ROW} from {rows}")

    def _new_table(self, rows: str) -> str:
        table = self.space.new_name("part")
        self._fill(table, rows)
        self.space.run(f"create table {table}_wanted ({ROW} bigint)")
        self._made.append(table)
        self.wider[table] = set()
        return table

    def _split(self, step: str, query: exp.Expr, known: Mapping[tuple[str, str], str], names: list[str]) -> str:
        """Return the table that holds a query's rows, having made one for each query that it selects from."""
        query = query.copy()
        for cte in query.ctes if isinstance(query, exp.Query) else ():
            known = {**known, ("", cte.alias): self._split(step, cte.this, known, cte.alias_column_names)}
        query.set("with_", None)
        if isinstance(query, exp.SetOperation | exp.Subquery):
            for side in ("this", "expression") if isinstance(query, exp.SetOperation) else ("this",):
                table = self._split(step, query.args[side], known, [])
                query.set(side, exp.select(*(exp.column(c, quoted=True) for c in self._columns(table))).from_(table))
        for source in self._sources(query):
            if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Query):
                table = self._split(step, source.this, known, source.alias_column_names)
                source.replace(exp.table_(table, alias=exp.to_identifier(source.alias, quoted=True)))
        inner = {cte.alias for cte in query.find_all(exp.CTE)}
        for read in query.find_all(exp.Table):
            if (read.db, read.name) in known and (read.db or read.name not in inner):
                read.set("this", exp.to_identifier(known[read.db, read.name]))
                read.set("db", None)
        if names:
            query = self._renamed(step, query, names)
        self._parts.append(_Part(self._new_table(f"({_text(query)})"), step, query))
        return self._parts[-1].table

    def _renamed(self, step: str, query: exp.Expr, names: list[str]) -> exp.Expr:
        table = self._split(step, query, {}, [])
        columns = self._columns(table)
        pairs = zip(columns, [*names, *columns[len(names) :]], strict=False)
        return exp.select(*(exp.column(old, quoted=True).as_(new, quoted=True) for old, new in pairs)).from_(table)

    def _columns(self, table: str) -> list[str]:
        return [name for name in self.space.columns(table) if name != ROW]

    def _sources(self, query: exp.Expr) -> list[exp.Expr]:
        return [clause.this for clause in (query.args.get("from_"), *(query.args.get("joins") or ())) if clause]

    def _read_by(self, query: exp.Expr) -> set[str]:
        return {table.name for table in query.find_all(exp.Table) if table.name in self.wider}

    def _widen(self, query: exp.Expr, reason: str) -> None:
        for table in self._read_by(query):
            self.want_all(table, reason)

    def _narrow(self, part: _Part) -> None:
        query = part.query
        if not self.space.rows(f"from {part.table}_wanted limit 1"):
            return
        if any(node.args.get(cut) for node in _own(query) for cut in _CUTS):
            self._widen(query, f"{part.step} uses LIMIT or a sample")
        elif isinstance(query, exp.Select):
            self._narrow_select(part, query)
        else:
            ours = self._columns(part.table)
            for table in self._read_by(query):
                theirs = self._columns(table)
                pairs = zip(theirs if query.args.get("by_name") else ours, theirs, strict=True)
                same = _same([(f"w.{sql.name(one)}", f"t.{sql.name(other)}") for one, other in pairs])
                self.want(table, f"select t.{ROW} from {table} t semi join {self.wanted(part.table)} w on {same}")

    def _narrow_select(self, part: _Part, select: exp.Select) -> None:
        tables = [each for each in self._sources(select) if isinstance(each, exp.Table) and each.name in self.wider]
        for read in select.find_all(exp.Table):
            if read.name in self.wider and not any(read is table for table in tables):
                self.want_all(read.name, f"{part.step} reads it in a subquery")
        if not tables:
            return
        selected = zip(self._columns(part.table), select.selects, strict=True)
        keys = {name: value.unalias() for name, value in selected if not is_summary(value)}
        peers = _peers(select)
        joined = exp.select(
            *(exp.column(ROW, table.alias_or_name, quoted=True).as_(f"r{n}") for n, table in enumerate(tables)),
            *(value.as_(f"k{n}") for n, value in enumerate(keys.values())),
            *(value.as_(f"p{n}") for n, value in enumerate(peers or ())),
        )
        for clause in ("from_", "joins", "where"):
            joined.set(clause, select.copy().args.get(clause))
        same = _same([(f"j.k{n}", f"w.{sql.name(name)}") for n, name in enumerate(keys)])
        hits = f"from joined j semi join {self.wanted(part.table)} w on {same}"
        if peers is not None:
            hits = f"from joined j semi join ({hits}) h on {_same([(f'j.p{n}', f'h.p{n}') for n in range(len(peers))])}"
        self.space.run(f"create or replace table _tidegate_hits as with joined as ({_text(joined)}) {hits}")
        for n, table in enumerate(tables):
            self.want(table.name, f"select distinct r{n} from _tidegate_hits where r{n} is not null")
            self.wider[table.name] |= set(_doubts(part.step, select, list(keys.values()), peers))
        if (group := select.args.get("group")) and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
            self._widen(select, f"{part.step} adds up subtotals")


def _peers(select: exp.Select) -> list[exp.Expr] | None:
    """Return what all of its windows are partitioned by, or None if no row's value depends on others in that way."""
    sets = [node.args.get("partition_by") or [] for node in _own(select) if isinstance(node, exp.Window)]
    if (distinct := select.args.get("distinct")) and (on := distinct.args.get("on")):
        named = {value.alias: value.unalias() for value in select.selects}
        keys = on.expressions if isinstance(on, exp.Tuple) else [on]
        sets.append([named.get(k.name, k) if isinstance(k, exp.Column) and not k.table else k for k in keys])
    if not sets:
        return None
    return [key for key in sets[0] if not is_summary(key) and all(key in other for other in sets)]


def _doubts(step: str, select: exp.Select, keys: list[exp.Expr], peers: list[exp.Expr] | None) -> Iterator[str]:
    if peers == []:
        yield f"the window function in {step} reads every row"
    if (group := select.args.get("group")) and any(key not in keys for key in group.expressions):
        yield f"{step} groups by an expression that it does not select"
