"""The register of contract versions, and of what their owners answer for."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.project.project import Project
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.schema.sources import contract_versions

FEED_OWNER_DUTIES = ["resolves its quarantines", "announces changes ahead", "approves changes"]


@dataclass(frozen=True)
class ContractVersion:
    subject: str
    contract: str
    version: str
    digest: str
    owner: str | None
    duties: list[str]
    project: str
    registered_at: datetime


def registered(tx: Connection) -> list[ContractVersion]:
    return records(ContractVersion, tx, select(contract_versions).order_by(contract_versions.c.id))


def register(tx: Connection, project: Project) -> None:
    known = {(each.subject, each.version, each.digest, each.owner) for each in registered(tx)}
    for current in project.tables.values():
        for table in (*current.earlier, current):
            if (table.name, table.contract_version, table.digest, table.owner) not in known:
                add(
                    tx,
                    contract_versions,
                    subject=table.name,
                    contract=table.contract,
                    version=table.contract_version,
                    digest=table.digest,
                    owner=table.owner,
                    duties=FEED_OWNER_DUTIES if table.owner and table.name in project.feeds else [],
                    project=project.digest,
                    registered_at=clock.now(),
                )
