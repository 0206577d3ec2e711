"""The tables of what is learnt from incidents."""

from sqlalchemy import CheckConstraint, Column, Date, Integer, Text, UniqueConstraint

from tidegate.storage.ledger.schema.columns import Moment, id_table, link, moment, optional, texts

findings = id_table(
    "incident_findings",
    link("incident_id", "incidents.id", index=True),
    *texts("control", "failure_mode", "text"),
    # The key of the proposal that it came from.
    Column("proposal", Text),
    *optional(Text, "action", "action_kind", "action_owner"),
    Column("action_due", Date),
    *optional(Moment, "done_at", "dropped_at"),
    CheckConstraint(
        "control in ('source_contract', 'load_check', 'publish_gate', 'alert_routing', 'consumer_notice')",
        name="ck_incident_findings_control",
    ),
    CheckConstraint("failure_mode in ('missing', 'did_not_fire', 'not_routed')", name="ck_incident_findings_mode"),
    CheckConstraint("action_kind in ('prevent', 'detect', 'mitigate')", name="ck_incident_findings_kind"),
    CheckConstraint(
        "action is null or (action_kind is not null and action_owner is not null and action_due is not null)",
        name="ck_incident_findings_action",
    ),
)

# People's answers and approvals. Rows are only ever added, and the last on a topic stands.
postmortem_notes = id_table(
    "postmortem_notes",
    link("incident_id", "incidents.id", index=True),
    moment("at"),
    *texts("actor", "kind", "topic", "text"),
)

postmortem_revisions = id_table(
    "postmortem_revisions",
    link("incident_id", "incidents.id"),
    Column("number", Integer, nullable=False),
    moment("at"),
    *texts("actor", "digest", "changed"),
    UniqueConstraint("incident_id", "number"),
)
