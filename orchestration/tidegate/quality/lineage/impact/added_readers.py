"""What people add to lineage: readers that it missed, and owners' word on who had the data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, select

from tidegate import clock
from tidegate.errors import TidegateError, suggest
from tidegate.next_action import NextAction
from tidegate.project.contracts.copies import Copy, CopyFormat, read_address
from tidegate.quality.lineage.names import Dataset
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.records import journal

if TYPE_CHECKING:
    from tidegate.quality.lineage.impact.results import Impact, ImpactQuery, Reader

_readers, _answers = lineage.readers, lineage.answers


def add_reader(
    context: Context,
    reader: str,
    reads: str,
    owner: str,
    reason: str,
    namespace: str | None = None,
    copy: str = "",
    columns: Sequence[str] = (),
) -> Dataset:
    """Remember that something reads a dataset. Saying it again changes only its owner and its copy."""
    from tidegate.quality.lineage.impact.aliases import Aliases
    from tidegate.quality.lineage.impact.origins import find_dataset, models_of

    reason, reader, owner = journal.required_reason(reason), reader.strip(), owner.strip()
    if not reader or not owner:
        raise TidegateError("A reader needs a name and an owner. Give both.")
    if reader in context.project.copies:
        raise TidegateError(f"{reader} is a copy, which lineage knows already. Choose another name.")
    _check_copy(context, reads, copy, columns)
    with context.ledger.write() as tx:
        dataset = find_dataset(Aliases(tx, context), reads, namespace)
        if dataset.name in models_of(context.project) and dataset.namespace == context.home.settings.lineage.namespace:
            raise TidegateError(f"{reads} has no contract, so it is never published. Name a product.")
        said, known = {"owner": owner, "copy": copy, "columns": list(columns)}, _latest(tx).get((reader, dataset))
        if known and not copy:
            said |= {"copy": known.copy, "columns": known.columns}
        if not known or any(getattr(known, name) != value for name, value in said.items()):
            add(tx, _readers, reader=reader, **dataset._asdict(), **said, actor=context.actor, at=clock.now())
            journal.note(tx, context, "reader added", dataset.name, reason=f"{reader}: {reason}")
    return dataset


def _check_copy(context: Context, reads: str, copy: str, columns: Sequence[str]) -> None:
    if not copy:
        if columns:
            raise TidegateError("--columns lists the columns of a copy. Say where the copy is, with --copy.")
        return
    known, address = context.project.product(reads).table.column_names, read_address(copy)
    for column in columns:
        if column not in known:
            raise TidegateError(f"{reads} has no column {column}. {suggest(column, known)}")
    if address.kind in (CopyFormat.DUCKDB, CopyFormat.POSTGRESQL) and not address.table:
        raise TidegateError("The copy is in a database. Name its table after a #, as in reports.duckdb#main.sales")
    if re.search(r"://[^/@]*:(?!\$\{\w+\}@)[^@]+@|password=(?!\$\{)", copy):
        raise TidegateError("The copy's password would stay on the record. Write ${NAME}, and export that variable.")


def _latest(tx: Connection) -> dict[tuple[str, Dataset], Row[Any]]:
    rows = tx.execute(select(_readers).order_by(_readers.c.id))
    return {(row.reader, Dataset(row.namespace, row.name)): row for row in rows}


def with_added_copies(context: Context) -> Context:
    """Make each added reader whose rows can be read one of the project's unmanaged copies."""
    with context.ledger.read() as tx:
        added = {
            row.reader: Copy(row.reader, row.name, row.copy, False, row.owner, columns=tuple(row.columns) or None)
            for row in _latest(tx).values()
            if row.copy and row.name in context.project.products
        }
    return replace(context, project=replace(context.project, copies=added | context.project.copies))


def added_readers(tx: Connection) -> dict[tuple[str, Dataset], str]:
    """Return each one's owner, by its name and what it reads."""
    return {reading: row.owner for reading, row in _latest(tx).items()}


def answer(context: Context, impact: "Impact", reader: str, confirmed: bool, reason: str) -> None:
    """Record whether a reader had the data that `impact` lists for it. It says nothing of any other data."""
    reason, known = journal.required_reason(reason), {each.name for each in impact.readers}
    if not (meant := [each for each in impact.readers if each.name == reader]):
        missed = f"If lineage missed this reader, see: {NextAction('lineage add-reader', help=True)}"
        raise TidegateError(f"{reader} is not among the readers of this data. {suggest(reader, known)} {missed}")
    said = {"reader": reader, "column": _column(impact.origin), "confirmed": confirmed, "reason": reason}
    with context.ledger.write() as tx:
        add(tx, _answers, **said, data=sorted(_data(meant)), actor=context.actor, at=clock.now())
        kind = "reader confirmed" if confirmed else "reader denied"
        journal.note(tx, context, kind, impact.origin.dataset or "", reason=f"{reader}: {reason}")


def with_answers(tx: Connection, origin: "ImpactQuery", readers: "list[Reader]") -> "Iterator[Reader]":
    """A denial counts while it covers all that the reader is listed for, so more bad data brings the reader back."""
    from tidegate.quality.lineage.impact.results import OwnerAnswer

    answers = tx.execute(select(_answers).order_by(_answers.c.id.desc())).all()
    for reader in readers:
        listed = _data([reader])
        fitting = (
            OwnerAnswer(row.confirmed, row.actor, row.reason, row.at)
            for row in answers
            if row.reader == reader.name and row.column in ("", _column(origin))
            if (not listed.isdisjoint(row.data) if row.confirmed else listed.issubset(row.data))
        )
        yield replace(reader, answer=next(fitting, None))


def _column(origin: "ImpactQuery") -> str:
    return f"{origin.dataset}.{origin.column}" if origin.column else ""


def _data(readers: "Iterable[Reader]") -> set[str]:
    return {
        str(each)
        for reader in readers
        for each in (*reader.versions, *reader.runs) or (f"{reader.reads} {span}" for span in reader.spans)
    }
