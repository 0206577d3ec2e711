"""The tables of the audit log, retention and erasure."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, keys, link, moment, required, table, texts

audit_log = table(
    "audit_log",
    # Numbered by hand, so that a gap means a missing entry.
    Column("id", Integer, primary_key=True, autoincrement=False),
    moment("at"),
    *texts("run", "action", "actor", "subject", "reason", "salt", "digest", "previous", "hash"),
    Column("tables", JSON, nullable=False),
    Column("rows", BigInteger),
    # A query's text can quote data, so this is a key in the store.
    Column("statement", Text),
    Column("facts", JSON, nullable=False),
    Index(None, "action", "at"),
)

# One row: where the chain ends. Without it, entries could be cut off the end unnoticed.
audit_head = table("audit_head", Column("id", Integer, primary_key=True, autoincrement=False), *texts("hash"))

# One person's export or erasure. Nothing in it says who.
requests = id_table(
    "privacy_requests",
    # `token` stands in for an erased person, and `key_check` tells whether today's erasure key is that day's.
    *texts("kind", "feed", "column", "state", "token", "key_check", "actor", "reason"),
    moment("at"),
    Column("finished_at", Moment),
)

# An erased value, as keyed hashes: of its first word, which starts at `start`, and of all its `length` characters.
marks = id_table(
    "erasure_marks",
    link("request_id", "privacy_requests.id"),
    # `column` is empty unless the value is one by which rows refer to the person.
    *texts("anchor", "digest", "column", "stand_in"),
    *required(Integer, "start", "length"),
    Column("everywhere", Boolean, nullable=False),
)

# A version keeps its fingerprint through an erasure. A build that gives its erased rows gets that fingerprint too.
erased_digests = table("erased_digests", *keys("product", "now"), *texts("digest"))

# What a request leaves for a person to do.
tasks = id_table(
    "privacy_tasks",
    link("request_id", "privacy_requests.id"),
    *texts("place", "text"),
    Column("owner", Text),
    Column("done_at", Moment),
)

legal_holds = id_table(
    "legal_holds",
    link("incident_id", "incidents.id"),
    *texts("reason", "actor"),
    moment("placed_at"),
    Column("lifted_at", Moment),
)
