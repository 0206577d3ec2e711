"""The tables of incidents."""

from sqlalchemy import JSON, Boolean, CheckConstraint, Column, Integer, Table, Text

from tidegate.storage.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

incidents = Table(
    "incidents",
    metadata,
    serial(),
    *texts("title", "subject", "failure", "first", "last", "state", "detected_by"),
    Column("owner", Text),
    # The subject, other tables that were found bad, and all that is built from them.
    Column("tables", JSON, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("severity", "declared_severity", "peak_severity")),
    *(Column(name, Boolean, nullable=False) for name in ("crisis", "personal_data", "automatic")),
    # The column that people care about, its unit, and how far off it is said or measured to be.
    *texts("figure", "unit", "error_percent"),
    moment("opened_at"),
    moment("detected_at"),
    *(
        Column(name, Moment)
        for name in ("landed_at", "published_at", "signalled_at", "contained_at", "corrected_at", "closed_at")
    ),
    CheckConstraint("state in ('open', 'closed', 'dismissed')", name="ck_incidents_state"),
    CheckConstraint("detected_by in ('check', 'alert', 'consumer')", name="ck_incidents_detected_by"),
)

# The timeline. Rows are only ever added; roles, steps, sign-offs and open items are read from it.
entries = Table(
    "incident_entries",
    metadata,
    serial(),
    link("incident_id", "incidents.id", index=True),
    moment("at"),
    *texts("actor", "kind", "topic", "about", "text"),
    Column("facts", JSON, nullable=False),
    CheckConstraint("kind in ('observation', 'hypothesis', 'decision')", name="ck_incident_entries_kind"),
)

pins = Table(
    "incident_pins",
    metadata,
    serial(),
    link("incident_id", "incidents.id", index=True),
    *texts("kind", "name", "ref", "note"),
    Column("bad", Boolean, nullable=False),
    # The stored files that retention has to keep.
    Column("files", JSON, nullable=False),
    moment("at"),
)
