"""The tables by which the console knows who is asking."""

from sqlalchemy import JSON, Column, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, keys, moment, optional, table, texts

# API tokens and browsers' sessions. Only the secret's hash is kept.
credentials = table(
    "credentials",
    *keys("hash"),
    *texts("kind", "name", "can", "created_by"),
    Column("role", Text),
    Column("teams", JSON, nullable=False),
    # What the OIDC provider said. Their rights are looked up in today's settings.
    Column("groups", JSON, nullable=False),
    moment("created_at"),
    *optional(Moment, "expires_at", "revoked_at"),
)

# One row, with the key that signs links. Every machine that writes notices needs it, so it is here.
signing_keys = table("signing_keys", Column("id", Integer, primary_key=True, autoincrement=False), *texts("key"))
