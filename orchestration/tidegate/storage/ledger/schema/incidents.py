"""The tables of incidents."""

from sqlalchemy import JSON, Boolean, CheckConstraint, Column, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, link, moment, optional, required, texts

incidents = id_table(
    "incidents",
    *texts("title", "subject", "failure", "first", "last", "state", "detected_by"),
    Column("owner", Text),
    # The subject, other tables that were found bad, and all that is built from them.
    Column("tables", JSON, nullable=False),
    *required(Integer, "severity", "declared_severity", "peak_severity"),
    *required(Boolean, "crisis", "personal_data", "automatic"),
    # The column that people care about, its unit, and how far off it is said or measured to be.
    *texts("figure", "unit", "error_percent"),
    *required(Moment, "opened_at", "detected_at"),
    *optional(Moment, "landed_at", "published_at", "signalled_at", "contained_at", "corrected_at", "closed_at"),
    CheckConstraint("state in ('open', 'closed', 'dismissed')", name="ck_incidents_state"),
    CheckConstraint("detected_by in ('check', 'alert', 'consumer')", name="ck_incidents_detected_by"),
)

# The timeline. Rows are only ever added; roles, steps, sign-offs and open items are read from it.
entries = id_table(
    "incident_entries",
    link("incident_id", "incidents.id", index=True),
    moment("at"),
    *texts("actor", "kind", "topic", "about", "text"),
    Column("facts", JSON, nullable=False),
    CheckConstraint("kind in ('observation', 'hypothesis', 'decision')", name="ck_incident_entries_kind"),
)

pins = id_table(
    "incident_pins",
    link("incident_id", "incidents.id", index=True),
    *texts("kind", "name", "ref", "note"),
    Column("bad", Boolean, nullable=False),
    # The stored files that retention has to keep.
    Column("files", JSON, nullable=False),
    moment("at"),
)
