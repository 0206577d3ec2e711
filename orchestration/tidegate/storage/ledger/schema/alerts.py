"""The tables of alerts, and of the messages that go to teams. Each `words` names a file in the store."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text

from tidegate.storage.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

alerts = Table(
    "alerts",
    metadata,
    serial(),
    *texts("key", "kind", "table", "level", "title", "words"),
    Column("owner", Text),
    Column("tier", Integer),
    Column("blocking", Boolean, nullable=False),
    *(Column(name, JSON, nullable=False) for name in ("tables", "rules", "partitions", "batch_ids", "evidence")),
    moment("since"),
    moment("raised_at"),
    Column("told_at", Moment),
    Column("escalations", Integer, nullable=False),
    Column("acknowledged_at", Moment),
    Column("acknowledged_by", Text),
    Column("snoozed_until", Moment),
    Column("resolved_at", Moment, index=True),
)

# Rows are only ever added.
alert_events = Table(
    "alert_events",
    metadata,
    serial(),
    link("alert_id", "alerts.id", index=True),
    moment("at"),
    *texts("step", "actor", "level", "note"),
    *(Column(name, JSON, nullable=False) for name in ("rules", "partitions")),
)

# One thing said to a team, about an alert or by itself.
notices = Table(
    "notices",
    metadata,
    serial(),
    Column("key", Text, nullable=False, unique=True),
    link("alert_id", "alerts.id", nullable=True, index=True),
    Column("team", Text),
    *texts("words"),
    Column("unrouted", Boolean, nullable=False),
    moment("queued_at"),
)

# One notice on one route. Its attempts are counted in the outbox.
sends = Table(
    "sends",
    metadata,
    serial(),
    link("notice_id", "notices.id", index=True),
    *texts("route", "channel", "state"),
    Column("error", Text),
    Column("sent_at", Moment),
    Column("not_before", Moment),
    # In the machine's own seconds. Until then, the process that is sending it is presumed alive.
    Column("taken_until", BigInteger),
)

# The routes that do not work now.
dead_routes = Table("dead_routes", metadata, Column("route", Text, primary_key=True), *texts("error"), moment("since"))

# Failures that only Dagster saw, for as long as they stand.
signals = Table(
    "signals",
    metadata,
    Column("key", Text, primary_key=True),
    *texts("kind", "subject", "rule", "partition", "evidence", "words"),
    Column("owner", Text),
    Column("tier", Integer),
    Column("blocking", Boolean, nullable=False),
    moment("since"),
)
