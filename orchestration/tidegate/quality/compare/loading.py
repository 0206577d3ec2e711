"""Comparing two sides, whose columns first have to be found, named alike and given types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tidegate import sql
from tidegate.engines.compare import types
from tidegate.engines.compare.comparison import compare, shape_of
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.compare.plan import declared_column, make_plan
from tidegate.engines.compare.results import Comparison
from tidegate.engines.errors import BadData, FileError, OutOfMemory
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.files import outline, read_file
from tidegate.engines.readers.results import Outline
from tidegate.engines.readers.source_columns import fold
from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Column, Table
from tidegate.quality.compare.sides import FileSide, Side
from tidegate.quality.compare.type_inference import plain_types


@dataclass(frozen=True)
class _Found:
    side: Side
    outline: Outline
    # The name that each header goes by in the comparison.
    names: dict[str, str]


def compare_sides(
    workspace: LocalWorkspace, left: Side, right: Side, key: Sequence[str], options: CompareOptions
) -> Comparison:
    """Compare as `compare` does. Column names may differ in case and spacing, or be a declared column's aliases."""
    try:
        return _compare(workspace, left, right, key, options)
    except OutOfMemory:
        remedy = "Raise the memory limit, or free the temporary folder's disk."
        message = f"There is too little memory or disk to compare {left.name} with {right.name}."
        raise TidegateError(f"{message} {remedy}") from None
    except (FileError, BadData) as error:
        remedy = "Check that neither file is cut off, and that the temporary folder has room."
        raise TidegateError(f"{left.name} or {right.name} cannot be read ({error}). {remedy}") from None


def _compare(
    workspace: LocalWorkspace, left: Side, right: Side, key: Sequence[str], options: CompareOptions
) -> Comparison:
    first, second = _find_columns(workspace, left, right, [*key, *(options.columns or ())], options.declared)
    known = _with(_with(options.declared, first.names.values()), second.names.values())
    key, options = _respelled(key, options, known)

    shapes = [_own_types(workspace, found) for found in (first, second)]
    # A misspelt name should not wait for two large files to be read.
    untyped = [dict.fromkeys(found.names.values(), "VARCHAR") for found in (first, second)]
    names_only = CompareOptions(columns=options.columns, ignore=options.ignore, declared=options.declared)
    plan = make_plan({"left": untyped[0], "right": untyped[1]}, key, names_only)
    compared = [pair.name for pair in plan.pairs] + ([options.period.column] if options.period else [])
    declared = {column.name: column.type for column in options.declared}
    texts: list[str | None] = [None, None]
    if shapes == [None, None] and (undeclared := [name for name in compared if name not in declared]):
        for index, found in enumerate((first, second)):
            assert isinstance(found.side, FileSide)
            texts[index] = text = _rows(workspace, found, {}, options)
            own = [name for name in workspace.columns(text) if name in undeclared]
            shapes[index] = plain_types(workspace, text, own, key, found.side.dialect.decimal_separator)

    relations = []
    for index, (found, other) in enumerate(((first, second), (second, first))):
        borrowed = {name: types.readable(type) for name, type in (shapes[1 - index] or {}).items()}
        typed = borrowed | (shapes[index] or {}) | declared
        wanted = {name: type for name, type in typed.items() if name in compared}
        relation = (not wanted and texts[index]) or _rows(workspace, found, wanted, options)
        relations.append(_without_empty_text(workspace, relation) if _hides_empty_text(other, found) else relation)
    result = compare(workspace, relations[0], relations[1], key, options)
    # A text file has no types to differ in.
    return result if first.outline.relation and second.outline.relation else replace(result, retyped_columns=())


def _find_columns(
    workspace: LocalWorkspace, left: Side, right: Side, named: Sequence[str], declared: Sequence[Column]
) -> tuple[_Found, _Found]:
    """Each side helps to find the other's header. Names come from the contract, or else from the left."""

    def outline_of(side: Side, hints: Iterable[str]) -> Outline:
        if isinstance(side, FileSide):
            table = Table("the comparison", _with(declared, hints), dialect=side.dialect)
            found = outline(workspace, side.path, table, name=side.name)
        else:
            found = Outline(tuple(workspace.columns(side.relation)), has_nulls=True, relation=side.relation)
        own = tuple(header for header in found.headers if not header.startswith(sql.RESERVED_PREFIX))
        return replace(found, headers=own)

    first = outline_of(left, named)
    second = outline_of(right, [*first.headers, *named])
    if first.relation is None and ({*first.headers} <= {*named} or {*first.headers}.isdisjoint(second.headers)):
        # A title may have been taken for the header, and JSON without records has whatever columns it is offered.
        first = outline_of(left, [*second.headers, *named])
    if not first.headers:
        raise TidegateError(f"{left.name} names no columns. If it has no rows either, name the key.")
    names = renamed(first.headers, declared)
    return _Found(left, first, names), _Found(right, second, renamed(second.headers, _with(declared, names.values())))


def renamed(headers: Iterable[str], columns: Sequence[Column]) -> dict[str, str]:
    """Give each header the name of the column that it spells most closely, and leave the others as they are."""
    found: dict[str, str] = {}
    listed = list(dict.fromkeys(headers))
    spellings: tuple[Callable[[str], str], ...] = (str, str.casefold, fold)
    for spell in spellings:
        free: dict[str, list[str]] = {}
        for header in listed:
            if header not in found:
                free.setdefault(spell(header), []).append(header)
        taken = set(found.values())
        for column in columns:
            fitting = next((free[key] for name in (column.name, *column.aliases) if (key := spell(name)) in free), [])
            if column.name not in taken and len(fitting) == 1:
                found.setdefault(fitting[0], column.name)
    return {header: found.get(header, header) for header in listed}


def _with(columns: Sequence[Column], names: Iterable[str]) -> tuple[Column, ...]:
    """Add a text column for each name that is not among the columns yet."""
    spelled = {name.casefold() for column in columns for name in (column.name, *column.aliases)}
    new: dict[str, Column] = {}
    for name in names:
        if name.casefold() not in spelled:
            new.setdefault(name.casefold(), Column(name))
    return (*columns, *new.values())


def _respelled(
    key: Sequence[str], options: CompareOptions, known: Sequence[Column]
) -> tuple[list[str], CompareOptions]:
    def spell(name: str) -> str:
        return renamed([name], known)[name]

    return [spell(name) for name in key], replace(
        options,
        columns=None if options.columns is None else tuple(map(spell, options.columns)),
        ignore=tuple(map(spell, options.ignore)),
        tolerance={spell(name): tolerance for name, tolerance in options.tolerance.items()},
        period=options.period and replace(options.period, column=spell(options.period.column)),
    )


def _own_types(workspace: LocalWorkspace, found: _Found) -> dict[str, str] | None:
    if found.outline.relation is None:
        return None
    return {found.names[header]: type for header, type in shape_of(workspace, found.outline.relation).items()}


def _rows(workspace: LocalWorkspace, found: _Found, wanted: Mapping[str, str], options: CompareOptions) -> str:
    """Return a side under the common names. A file without types is read into the `wanted` ones, and else as text."""
    values = {header: sql.name(header) for header in found.names}
    relation = found.outline.relation
    if relation is None:
        assert isinstance(found.side, FileSide)
        # Of two headers that differ only in case, the reader gets one, and refuses the file for the other.
        names = {column.name: found.names[column.name] for column in _with((), found.names)}
        columns = tuple(
            replace(declared_column(name, options), name=header, type=wanted.get(name, "VARCHAR"), aliases=())
            for header, name in names.items()
        )
        table = Table("the comparison", columns, dialect=found.side.dialect)
        typed = read_file(workspace, found.side.path, table, name=found.side.name)
        relation = typed.relation
        values = {header: value for header, value in values.items() if header not in typed.absent}
        # A value that does not fit keeps its text, or it would pass for NULL.
        troubled = f"select distinct unnest(map_keys({sql.MISTYPED})) from {relation} where {sql.MISTYPED} is not null"
        for (header,) in workspace.rows(troubled):
            values[header] = f"coalesce({sql.MISTYPED}[{sql.text(header)}], {sql.name(header)}::VARCHAR)"
    selected = ", ".join(f"{value} as {sql.name(found.names[header])}" for header, value in values.items())
    return f"(select {selected} from {relation})"


def _hides_empty_text(found: _Found, other: _Found) -> bool:
    """Whether a side reads empty text as NULL, which the other side tells apart."""
    blurs = isinstance(found.side, FileSide) and not found.outline.has_nulls and "" in found.side.dialect.null_values
    return blurs and other.outline.has_nulls


def _without_empty_text(workspace: LocalWorkspace, relation: str) -> str:
    columns = ", ".join(
        f"nullif({sql.name(name)}, '') as {sql.name(name)}" if type == "VARCHAR" else sql.name(name)
        for name, type in workspace.columns(relation).items()
    )
    return f"(select {columns} from {relation})"
