"""The tables of alerts, and of the messages that go to teams. Each `words` names a file in the store."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, link, moment, optional, required, table, texts

alerts = id_table(
    "alerts",
    *texts("key", "kind", "table", "level", "title", "words"),
    Column("owner", Text),
    Column("tier", Integer),
    Column("blocking", Boolean, nullable=False),
    *required(JSON, "tables", "rules", "partitions", "batch_ids", "evidence"),
    *required(Moment, "since", "raised_at"),
    Column("told_at", Moment),
    Column("escalations", Integer, nullable=False),
    Column("acknowledged_at", Moment),
    Column("acknowledged_by", Text),
    Column("snoozed_until", Moment),
    Column("resolved_at", Moment, index=True),
)

# Rows are only ever added.
alert_events = id_table(
    "alert_events",
    link("alert_id", "alerts.id", index=True),
    moment("at"),
    *texts("step", "actor", "level", "note"),
    *required(JSON, "rules", "partitions"),
)

# One thing said to a team, about an alert or by itself.
notices = id_table(
    "notices",
    Column("key", Text, nullable=False, unique=True),
    link("alert_id", "alerts.id", nullable=True, index=True),
    Column("team", Text),
    *texts("words"),
    Column("unrouted", Boolean, nullable=False),
    moment("queued_at"),
)

# One notice on one route. Its attempts are counted in the outbox.
sends = id_table(
    "sends",
    link("notice_id", "notices.id", index=True),
    *texts("route", "channel", "state"),
    Column("error", Text),
    *optional(Moment, "sent_at", "not_before"),
    # In the machine's own seconds. Until then, the process that is sending it is presumed alive.
    Column("taken_until", BigInteger),
    # Where a Slack app posted it, so that it can be updated.
    Column("receipt", Text),
)

# The ids of Slack's and PagerDuty's events, which can arrive more than once.
received_answers = table("received_answers", Column("id", Text, primary_key=True))

# The routes that do not work now.
dead_routes = table("dead_routes", Column("route", Text, primary_key=True), *texts("error"), moment("since"))

# Failures that only Dagster saw, for as long as they stand.
signals = table(
    "signals",
    Column("key", Text, primary_key=True),
    *texts("kind", "subject", "rule", "partition", "evidence", "words"),
    Column("owner", Text),
    Column("tier", Integer),
    Column("blocking", Boolean, nullable=False),
    moment("since"),
)
