"""Gathers all that is kept of one person into a JSON file."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tidegate import clock, sql
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.governance.privacy import ledger_replacement, outside_tasks, requests
from tidegate.governance.privacy.erasure import nobody, search_for
from tidegate.governance.privacy.file_replacement import FileReplacement, Hit
from tidegate.governance.privacy.people import PersonQuery, Search
from tidegate.governance.privacy.requests import PrivacyRequest, RequestKind, RequestState, Task
from tidegate.governance.privacy.stored_files import FileForm
from tidegate.pipeline.intake.erased.personal_columns import references
from tidegate.pipeline.intake.erased.replacement import Matches, Swap
from tidegate.project.contracts.tables import Load
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.governance import tasks
from tidegate.storage.records import audit_log, journal

Row = dict[str, str | None]


@dataclass(frozen=True)
class ExportedRows:
    table: str | None
    form: str
    of: tuple[str, ...]
    rows: list[Row]


@dataclass(frozen=True)
class PersonExport:
    request: PrivacyRequest
    places: list[ExportedRows]
    tasks: list[Task]


def export(context: Context, who: PersonQuery, reason: str, path: Path) -> PersonExport:
    reason = journal.required_reason(reason)
    if path.exists() or not path.parent.is_dir():
        raise TidegateError(f"{path} {'exists' if path.exists() else 'is in no folder'}. Choose another --output.")
    with leases.reading(context), open_workspace(context.home.settings.memory_limit) as space:
        search = search_for(context, space, who, secrets.token_bytes(32))
        if not (person := search.person(who)):
            raise nobody(who)
        swap = Swap([person], search.places, search.secret)
        hits = FileReplacement(context, space, swap).search(only_looks=True)
        known = [(hit.holding, hit.rows) for hit in hits if hit.holding]
        places = [ExportedRows(file.table.name, file.form, file.of, _theirs(rows)) for file, rows in known]
        places += _linked(context, space, search, hits)
        copies = outside_tasks.in_copies(context, space, swap, {place.table or "" for place in places})
    places += [ExportedRows(c.copy.product, "copy", (c.copy.name,), _theirs(c.rows)) for c in copies if c.rows]
    with context.ledger.read() as tx:
        cells = list(ledger_replacement.cells_to_change(tx, ledger_replacement.LedgerReplacement(swap, {})))
    loose = (row.cells[name] for hit in hits if not hit.holding for row in hit.rows for name in row.changed)
    mentions = sorted({str(cell.value) for cell in cells}.union(filter(None, loose)))
    with context.ledger.write() as tx:
        request = requests.begin(tx, context, RequestKind.EXPORT, who.feed, who.key, reason)
        tables, rows = {place.table for place in places if place.table}, sum(len(place.rows) for place in places)
        subject = f"export {request.id}"
        audit_log.append(tx, context, audit_log.ReadKind.PERSON, subject, reason=reason, tables=tables, rows=rows)
        request = requests.end(tx, context, request, RequestState.DONE, outside_tasks.export_tasks(copies))
        left = requests.find_tasks(tx, tasks.c.request_id == request.id)
    document: dict[str, Any] = {
        "made_at": clock.now().isoformat(),
        "person": {name: sorted(values) for name, values in person.identifiers.items() if values},
        "places": [vars(place) for place in places],
        "mentions": mentions,
    }
    # For its owner's eyes alone.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
        json.dump(document, file, indent=2, ensure_ascii=False)
    return PersonExport(request, places, left)


def _theirs(rows: Iterable[Matches]) -> list[Row]:
    """Of somebody else's row, only the cells that name the person are theirs."""
    return [
        {
            name: cell
            for name, cell in row.cells.items()
            if not name.startswith(sql.RESERVED_PREFIX) and (not row.foreign or name in row.changed)
        }
        for row in rows
    ]


def _linked(context: Context, space: LocalWorkspace, search: Search, hits: list[Hit]) -> Iterator[ExportedRows]:
    """Follow the contracts' relationships from a person's rows to those that belong to them, as an order's lines do."""
    own: dict[str, list[Row]] = {}
    for hit in hits:
        if hit.holding and hit.holding.form is FileForm.TYPED:
            own.setdefault(hit.holding.table.name, []).extend(row.cells for row in hit.rows if row.own)
    # Feeds come after those that they refer to.
    for name in (name for name in context.project.feeds if not search.places.owners(name)):
        tests = [
            f"{sql.name(column)}::varchar in ({sql.texts(values)})"
            for (table, column), (parent, target) in references(context.project)
            if table == name and parent in own and context.project.tables[parent].key == (target,)
            if (values := {value for row in own[parent] if (value := row.get(target))})
        ]
        for key, holding in search.holdings.items():
            if tests and holding.table.name == name and holding.form is FileForm.TYPED:
                columns = holding.table.column_names
                stored = stored_rows(replace(holding.table, load=Load.APPEND), [context.store.path(key)])
                found = space.rows(f"select columns(*)::varchar from {stored} where {' or '.join(tests)}")
                if rows := [dict(zip(columns, row, strict=True)) for row in found]:
                    own.setdefault(name, []).extend(rows)
                    yield ExportedRows(name, "linked rows", holding.of, rows)
