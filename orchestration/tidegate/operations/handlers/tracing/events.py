"""Exchanging OpenLineage events, and adding readers that send none."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from zoneinfo import ZoneInfo

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.operations.definitions.tracing import AddReader, ExportLineage, ImportLineage, ServeLineage
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult
from tidegate.quality.lineage import import_export
from tidegate.quality.lineage.impact import added_readers
from tidegate.quality.lineage.import_export import import_files
from tidegate.quality.lineage.receiving import PATH
from tidegate.storage.context import open_context
from tidegate.storage.store.files import atomic_write


def import_events(call: Call, given: ImportLineage) -> OperationResult:
    zone = ZoneInfo(given.timezone) if given.timezone else None
    done = import_files(call.context, given.paths, zone)
    return OperationResult(
        asdict(done), [f"Imported {prose.count(done.new, 'new event')}; {done.known:,} known already."]
    )


def export(call: Call, given: ExportLineage) -> OperationResult:
    lines = import_export.export(call.context)
    if given.file is None:
        listed = list(lines)
        return OperationResult([json.loads(line) for line in listed], listed)
    if given.file.exists():
        raise TidegateError(f"{given.file} is there already. Name a new file.")
    count = 0
    with atomic_write(given.file) as partial, partial.open("w", encoding="utf-8") as out:
        for line in lines:
            out.write(line + "\n")
            count += 1
    return OperationResult(
        {"file": given.file, "events": count}, [f"Wrote {prose.count(count, 'event')} to {given.file}."]
    )


def serve(call: Call, given: ServeLineage) -> OperationResult:
    from tidegate.quality.lineage.endpoint import Endpoint

    # Not the call's own context, whose lease would keep retention and erasure waiting for as long as this serves.
    endpoint = Endpoint(open_context(call.home), given.host, given.port)
    with suppress(KeyboardInterrupt):
        print(f"Taking events at {endpoint.url}{PATH}", file=sys.stderr, flush=True)
        endpoint.serve()
    return OperationResult({"url": endpoint.url}, ["Stopped."])


def add_reader(call: Call, given: AddReader) -> OperationResult:
    context, chosen = call.context, [column.strip() for column in given.columns.split(",") if column.strip()]
    dataset = added_readers.add_reader(
        context, given.name, given.reads, given.owner, given.reason, given.namespace, given.copy, chosen
    )
    value = {"reader": given.name, "reads": dataset._asdict(), "owner": given.owner}
    return OperationResult(
        value, [f"{given.name}, owned by {given.owner}, is on record as a reader of {dataset.name}."]
    )
