"""Tokens for the HTTP API and the console."""

from collections.abc import Sequence
from typing import Annotated

from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right

SECTION = "Governing"


# Dagster's logs and the console's tasks would keep the token.
@operation("token create", "governance.tokens:create", Effect.WRITES, "airflow --can read", in_dagster=False)
class CreateToken(Input):
    """Make a bearer token for the HTTP API, and print it once. Only its hash is kept."""

    name: Annotated[str, Argument("Who or what will use it. The records name it as the actor.", "NAME")]
    can: Annotated[Right, Option("Each right includes those before it.")] = Right.READ
    role: Annotated[str | None, Option("Limit it to this role's tables, rows and masks.")] = None
    teams: Annotated[Sequence[str], Option("A team that it speaks for. Can be repeated.", "TEAM", ["--team"])] = ()
    expires: Annotated[str, Option("Such as 12h or 30d, or `never`.", "LENGTH")] = "90d"


@operation("token list", "governance.tokens:list_valid", Effect.READS, in_dagster=False, needs=Right.ADMIN)
class ListTokens(Input):
    """List the valid tokens, and who is signed in to the console."""


@operation("token revoke", "governance.tokens:revoke", Effect.WRITES, "airflow", in_dagster=False, needs=Right.ADMIN)
class RevokeToken(Input):
    """End a token, or all of a person's sessions, at once."""

    name: Annotated[str, Argument("As `token list` shows it.", "NAME")]
