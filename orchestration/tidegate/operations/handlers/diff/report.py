"""A comparison, as JSON and as text."""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import asdict, replace

from tidegate import prose
from tidegate.engines.compare.results import Comparison, DifferenceKind
from tidegate.operations.formatting import table
from tidegate.operations.handlers.diff.request import Request
from tidegate.operations.result import OperationResult, refused_if
from tidegate.project.contracts.comparison_settings import Tolerance
from tidegate.quality.compare.sides import RelationSide
from tidegate.quality.lineage.totals.names import adds_up


def report(found: Comparison, request: Request) -> OperationResult:
    notes = _notes(found, request)
    value = {"equal": found.equal, **asdict(found), "notes": notes}
    return OperationResult(value, _lines(found, request, notes), refused_if(not found.equal))


def _notes(found: Comparison, request: Request) -> list[str]:
    """Say all that makes "equal" mean less than "the same"."""
    options = request.options
    notes = [note for side in (request.left, request.right) if isinstance(side, RelationSide) for note in side.notes]
    for name, tolerance in (("Numbers", options.numbers), *options.tolerance.items()):
        if said := ", ".join(_allowed(tolerance, options.scaled)):
            notes.append(f"{name}: {said}.")
    if options.numbers != Tolerance() and all(column.left_sum is None for column in found.columns):
        notes.append("No column holds plain numbers, so all were compared exactly. A contract can declare their types.")
    if options.ignore:
        notes.append(f"Not compared: {', '.join(options.ignore)}.")
    if span := options.period:
        ends = (f" from {span.first}" if span.first else "") + (f" to {span.last}" if span.last else "")
        notes.append(f"Only rows with {span.column}{ends} ({span.timezone}).")
    return notes


def _allowed(tolerance: Tolerance, scaled: str) -> Iterator[str]:
    if tolerance.factor:
        yield f"times {tolerance.factor:f} on the {scaled}"
    if tolerance.round is not None:
        yield f"rounded to {prose.count(tolerance.round, 'place')}"
    if tolerance.tolerance:
        yield f"within {tolerance.tolerance:f}"
    if tolerance.relative_tolerance:
        yield f"within {(tolerance.relative_tolerance * 100).normalize():f}%"


def _lines(found: Comparison, request: Request, notes: list[str]) -> Iterator[str]:
    yield f"Left:  {request.left.name}, {prose.count(found.left_rows, 'row')}"
    yield f"Right: {request.right.name}, {prose.count(found.right_rows, 'row')}"
    counts = f"{found.missing:,} missing on the right, {found.extra:,} extra"
    if found.key:
        counts += f", {found.changed:,} changed, {prose.count(found.duplicate_keys, 'duplicate key')}"
    basis = f"by {', '.join(found.key)}" if found.key else "as whole rows, without a key"
    yield f"{'Equal' if found.equal else 'Different'} {basis}: {counts}."
    if found.duplicate_keys:
        yield f"The sides hold different rows for {found.unequal_duplicates:,} of the duplicate keys."
    for side, names in (("left", found.missing_columns), ("right", found.extra_columns)):
        if names:
            yield f"Columns only on the {side}: {', '.join(names)}."
    for column in map(found.column, found.retyped_columns):
        yield f"{column.name} is {column.left_type} on the left and {column.right_type} on the right."
    yield from notes

    columns = (each if adds_up(each.name) else replace(each, left_sum=None, right_sum=None) for each in found.columns)
    rows = [
        (each.name, each.changed, each.left_nulls, each.right_nulls, each.left_sum, each.right_sum)
        for each in columns
        if each.changed or each.left_sum is not None or each.left_nulls != each.right_nulls
    ]
    if rows:
        yield ""
        yield from table(("column", "changed", "left nulls", "right nulls", "left sum", "right sum"), rows)
    for kind in DifferenceKind:
        yield from _samples(found, kind)
    if request.options.export:
        yield ""
        yield f"Wrote every difference to {request.options.export}."


def _samples(found: Comparison, kind: DifferenceKind) -> Iterator[str]:
    samples = [sample for sample in found.samples if sample.kind is kind]
    if not samples:
        return
    title, total = {
        DifferenceKind.MISSING: ("Missing on the right", found.missing),
        DifferenceKind.EXTRA: ("Extra on the right", found.extra),
        DifferenceKind.CHANGED: ("Changed", found.changed),
        DifferenceKind.DUPLICATE: ("Duplicate keys", found.duplicate_keys),
    }[kind]
    shown = len(samples) if found.key else sum(abs(sample.left_rows - sample.right_rows) for sample in samples)
    yield ""
    yield f"{title}{f' (the first {shown:,} of {total:,})' if shown < total else ''}:"
    header = list(samples[0].key)
    rows: list[list[object]] = []
    for sample in samples:
        key: list[object] = [_visible(value) for value in sample.key.values()]
        if kind is DifferenceKind.CHANGED:
            rows += ([*key, each.column, _visible(each.left), _visible(each.right)] for each in sample.changes)
        else:
            rows.append([*key, sample.left_rows, sample.right_rows])
    header += ["column", "left", "right"] if kind is DifferenceKind.CHANGED else ["left rows", "right rows"]
    yield from table(header, rows, "  ")


def _visible(value: str | None) -> str:
    """Tell NULL from text, and show what would make two values look alike."""
    if value is None:
        return "NULL"
    if not value.isprintable() or not unicodedata.is_normalized("NFC", value):
        return json.dumps(value)
    return prose.quoted(value, len(value)) if value in ("", "NULL") or value != value.strip() else value
