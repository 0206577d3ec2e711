"""Finding the texts that match a pattern, in every column. DuckDB does the matching on any engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace, Made
from tidegate.engines.tasks_by_part import TasksByPart
from tidegate.file_parts import files_in

# A column, one of its values, and the number of rows that hold it.
Match = tuple[str, str, int]
Tally = Callable[[Iterable[Match]], Made]
# Each column that is searched by itself takes a reader and a compiled pattern of its own.
_FEW_COLUMNS, _COLUMNS_AT_ONCE = 20, 100
_NOTHING = "select '' as name, '' as v, 0::bigint as n where false"


@dataclass(frozen=True)
class TextSearch:
    pattern: str
    # A text of fewer bytes matches only if it holds one of the marks, which is quicker to test.
    shortest: int
    marks: str

    def matches(self, local: LocalWorkspace, rows: str) -> Iterator[Match]:
        for query in self._queries(local, rows):
            yield from local.stream(query)[1]

    def _queries(self, local: LocalWorkspace, rows: str) -> Iterator[str]:
        texts = [name for name, type in local.columns(rows).items() if type in ("VARCHAR", "JSON")]
        may_match = [f"strlen(v) >= {self.shortest}", *(f"contains(v, {sql.text(mark)})" for mark in self.marks)]
        matching = f"where ({' or '.join(may_match)}) and regexp_matches(v, {sql.text(self.pattern)})"
        for start in range(0, len(texts), _COLUMNS_AT_ONCE):
            own = texts[start : start + _COLUMNS_AT_ONCE]
            if len(texts) <= _FEW_COLUMNS:
                # By itself a column is tested as it is stored, which for one of few values is once for each.
                parts = [f"select {sql.text(name)} as name, {sql.name(name)}::varchar as v from {rows}" for name in own]
            else:
                values = ", ".join(f"{sql.name(name)}::varchar" for name in own)
                parts = [f"select unnest([{sql.texts(own)}]) as name, unnest([{values}]) as v from {rows}"]
            cells = " union all ".join(f"(from ({part}) {matching})" for part in parts)
            yield f"select name, v, count(*) as n from ({cells}) group by all"

    def tallies(self, tasks: TasksByPart, stored: Sequence[Path], tally: Tally[Made]) -> dict[Path, list[Made]]:
        small = [each for each in stored if not tasks.divides(each)]
        found = tasks.run_in_groups(partial(self._in_each, tally), small)
        found |= {each: self._by_part(tasks, tally, each) for each in stored if tasks.divides(each)}
        return {each: made for each, made in found.items() if made}

    def _in_each(self, tally: Tally[Made], local: LocalWorkspace, stored: Sequence[Path]) -> list[list[Made]]:
        with suppress(EngineError):
            if local.are_alike(stored) and not next(self.matches(local, local.files(stored)), None):
                return [[tally(())] for _ in stored]
        return [self._in_one(tally, local, each) for each in stored]

    def _in_one(self, tally: Tally[Made], local: LocalWorkspace, stored: Path) -> list[Made]:
        try:
            return [tally(self.matches(local, local.files([stored])))]
        except EngineError:
            return []

    def _by_part(self, tasks: TasksByPart, tally: Tally[Made], stored: Path) -> list[Made]:
        """The engine brings together what several parts hold, so that each value is tallied once."""
        try:
            matches = tasks.session.files(tasks.written(self._of_part, files_in([stored]))[0])
            together = tasks.session.written(f"select name, v, sum(n) as n from {matches} group by name, v")
            return list(tasks.run(partial(_tallied, tally), together))
        except EngineError:
            return []

    def _of_part(self, local: LocalWorkspace, part: Path) -> tuple[str, None]:
        return " union all ".join([_NOTHING, *self._queries(local, local.files([part]))]), None


def _tallied(tally: Tally[Made], local: LocalWorkspace, matches: Path) -> Made:
    return tally(local.stream(f"from {local.files([matches])}")[1])
