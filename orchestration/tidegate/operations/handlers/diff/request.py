"""What `diff` is asked to do: a contract's settings, with the flags laid over them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from pathlib import Path

from pydantic import ValidationError

from tidegate.engines.compare.options import CompareOptions, PeriodFilter
from tidegate.engines.readers.results import UnreadableFile
from tidegate.errors import TidegateError, suggest
from tidegate.operations.definitions.files import Diff
from tidegate.project.contracts.comparison_settings import ComparisonSettings, Tolerance
from tidegate.project.contracts.dialect import Dialect, with_settings
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import read_contract
from tidegate.quality.compare.loading import renamed
from tidegate.quality.compare.sides import FileSide, RelationSide, Side


@dataclass(frozen=True)
class Request:
    left: Side
    right: Side
    key: tuple[str, ...]
    options: CompareOptions


def request_of(flags: Diff, left: Side, right: Side, table: Table | None) -> Request:
    release_sides = [side for side in (left, right) if isinstance(side, RelationSide) and side.table]
    table = table or (release_sides[0].table if release_sides else None) or Table("", ())
    if flags.exact:
        table = replace(table, comparison=ComparisonSettings())
    options = CompareOptions.of(table)
    if len(release_sides) == 2:
        # Both are in the contract's units already.
        unscaled = {"factor": None}
        tolerance = {name: each.model_copy(update=unscaled) for name, each in options.tolerance.items()}
        options = replace(options, numbers=options.numbers.model_copy(update=unscaled), tolerance=tolerance)
    options = _with_tolerance(options, flags)
    timezone = flags.timezone or options.timezone
    columns = _names(flags.columns)
    texts = _spelled(_names(flags.text), table.columns)
    options = replace(
        options,
        columns=columns or None,
        # A column that is asked for by name is compared, whatever the contract ignores.
        ignore=(*(() if columns else options.ignore), *_names(flags.ignore)),
        scaled="left" if release_sides == [right] else "right",
        declared=(
            *(replace(column, type="VARCHAR") if column.name in texts else column for column in table.columns),
            *(Column(name) for name in texts if name not in table.column_names),
        ),
        timezone=timezone,
        period=_period(flags, table, timezone or (release_sides[0].timezone if release_sides else None)),
        samples=flags.limit,
        may_narrow=not flags.exact,
        export=flags.export,
    )
    for side in (left, right):
        if flags.export and flags.export.exists() and isinstance(side, FileSide) and flags.export.samefile(side.path):
            raise TidegateError(f"--export would overwrite {side.name}, which is being compared. Name another file.")
    left, right = (
        replace(side, dialect=_dialect(table.dialect, flags.read, hand)) if isinstance(side, FileSide) else side
        for hand, side in (("left", left), ("right", right))
    )
    return Request(left, right, _names(flags.key) if flags.key else table.key, options)


def contract_table(path: Path | None, name: str | None) -> Table | None:
    if path is None:
        if name is not None:
            raise TidegateError("--table picks one of a contract's schema objects. Name the file with --contract.")
        return None
    problems = Problems()
    tables = {table.name: table for table in read_contract(path.read_bytes(), str(path), problems).tables}
    problems.raise_errors()
    if name is None and len(tables) != 1:
        raise TidegateError(f"{path} describes {len(tables)} tables. Pick one with --table. {suggest('', tables)}")
    if name is not None and name not in tables:
        raise TidegateError(f"{path} describes no table {name}. {suggest(name, tables)}")
    return tables[name or next(iter(tables))]


@contextmanager
def file_settings_named() -> Iterator[None]:
    """The readers' remedies speak of a contract, and there may be none."""
    try:
        yield
    except UnreadableFile as error:
        if setting := re.search(r"the custom property (\w+)", str(error)):
            raise UnreadableFile(f"{error} Or give it here: --read {setting[1]}=VALUE") from None
        raise


def _names(flags: Sequence[str]) -> tuple[str, ...]:
    """A name that holds a comma is quoted, as in CSV."""
    rows = csv.reader((" ".join(flag.splitlines()) for flag in flags), skipinitialspace=True)
    return tuple(dict.fromkeys(name.strip() for row in rows for name in row if name.strip()))


def _spelled(names: Sequence[str], columns: Sequence[Column]) -> list[str]:
    return [renamed([name], columns)[name] for name in names]


def _with_tolerance(options: CompareOptions, flags: Diff) -> CompareOptions:
    """A flag outranks the contract, and a flag for one column outranks one for all."""
    given: dict[str, Tolerance] = {}
    for flag, values in (("tolerance", flags.tolerance), ("round", flags.places), ("factor", flags.factor)):
        for value in values:
            column, _, number = value.rpartition("=")
            (column,) = _spelled([column], options.declared)
            given[column] = _tolerance(flag, number.strip(), value).over(given.get(column, Tolerance()))
    general = given.pop("", Tolerance())
    tolerance = {name: general.over(each) for name, each in options.tolerance.items()}
    tolerance |= {name: each.over(tolerance.get(name, Tolerance())) for name, each in given.items()}
    return replace(options, numbers=general.over(options.numbers), tolerance=tolerance)


def _tolerance(flag: str, number: str, written: str) -> Tolerance:
    try:
        if flag == "tolerance" and number.endswith("%"):
            return Tolerance(relative_tolerance=Decimal(number[:-1]) / 100)
        return Tolerance.model_validate({flag: number})
    except (ValidationError, InvalidOperation) as error:
        reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "It is no number"
        example = {"tolerance": "0.01, amount=0.01 or amount=1%", "round": "2 or amount=2", "factor": "amount=0.01"}
        raise TidegateError(f"--{flag} {written} is not valid. {reason}. Write it like {example[flag]}.") from None


def _period(flags: Diff, table: Table, timezone: str | None) -> PeriodFilter | None:
    if not (flags.first or flags.last):
        return None
    column = flags.period_column or table.comparison.period_column or table.partition_column
    if column is None:
        raise TidegateError("--from and --to need a date or time column to look at. Name it with --period-column.")
    return PeriodFilter(column, flags.first, flags.last, timezone or "UTC")


def _dialect(base: Dialect, settings: Sequence[str], hand: str) -> Dialect:
    own = []
    for setting in settings:
        side = setting.partition("=")[0].rpartition(".")[0]
        if side not in ("", "left", "right"):
            raise TidegateError(f"--read {setting} is no file setting. Start it with left. or right., or neither.")
        if side in ("", hand):
            own.append(setting.removeprefix(f"{side}."))
    return with_settings(base, own)
