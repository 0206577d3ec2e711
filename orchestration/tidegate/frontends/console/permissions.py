"""Which operations the console offers, and whether someone may ask for one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from tidegate.errors import TidegateError, suggest
from tidegate.frontends.console import limited_roles
from tidegate.frontends.console.identity import Denied, Identity
from tidegate.frontends.offered import OPERATIONS
from tidegate.operations.definitions.daily import Query
from tidegate.operations.definitions.learning import Postmortem
from tidegate.operations.definitions.setup import AnnounceContract
from tidegate.operations.operation import Argument, Effect, Input, Operation, Option, Parameter
from tidegate.pipeline.labels.snapshots import read_snapshot
from tidegate.project.settings.console import Right
from tidegate.quality.classification.classes import read_classes, versions_on
from tidegate.storage.context import Context

SERVED = {name: each for name, each in OPERATIONS.items() if each.needs and each.on_command_line}


def offered(operation: Operation) -> list[Parameter]:
    """No request can name a file on the server."""
    return [
        each
        for each in operation.parameters
        if each.type is not Path
        and (isinstance(each.shown, Argument) or (each.shown.on_command_line and each.shown.needs))
    ]


def bind(operation: Operation, values: Mapping[str, object]) -> Input:
    """A field that is misspelt must not be dropped: `preview`, for one, is all that keeps data from changing."""
    fields = {each.name: each for each in offered(operation)}
    for name in (name for name in values if name not in fields):
        raise TidegateError(f"`{operation.name}` has no field {name} here. {suggest(name, fields)}")
    for name in (name for name, each in fields.items() if each.required and values.get(name) is None):
        raise TidegateError(f"`{operation.name}` needs the field {name}. Add it.")
    return operation.bind({name: value for name, value in values.items() if value is not None})


def _rights_of_options(given: Input) -> Iterator[tuple[str, Right | None]]:
    listed = offered(given.operation)
    for each in given.operation.parameters:
        value = getattr(given, each.name)
        if value == each.default or (each.many and not value):
            continue
        if each not in listed:
            yield each.name, None
        elif isinstance(each.shown, Option):
            yield each.name, each.shown.needs


def only_reads(given: Input) -> bool:
    """An option that needs `respond`, such as `confirm`, makes a look-up record something."""
    if given.operation.effect is not Effect.READS:
        return bool(getattr(given, "preview", False))
    return all(right is not Right.RESPOND for _, right in _rights_of_options(given))


def require(identity: Identity, right: Right, what: str) -> None:
    if not identity.right.includes(right):
        raise Denied(f"{what} needs the right {right}, and {identity.name} has {identity.right}. Ask an admin for it.")


def permitted(identity: Identity, given: Input, context: Context) -> Input:
    """Return the input as it is to be executed for them, or raise."""
    operation, role = given.operation, identity.role
    if operation.name not in SERVED or not operation.needs:
        raise Denied(f"`{operation.name}` is offered only on the command line.")
    require(identity, operation.needs, f"`{operation.name}`")
    for name, right in _rights_of_options(given):
        if right is None:
            raise Denied(f"`{name}` is offered only on the command line.")
        require(identity, right, f"`{name}`")
    if (team := _team_spoken_for(given, context)) and team not in identity.teams and identity.right is not Right.ADMIN:
        raise Denied(f"Only the team {team} can do that, and {identity.name} is not in it. Ask one of its members.")
    if isinstance(given, Query):
        return _as_role(identity, given, context)
    if not identity.sees_all_tables(context.home.settings.access):
        limited_roles.check(identity, given, context)
    # A role is granted products, and never the rows of a feed or of a build that was refused.
    return _with(given, limit=0) if role and hasattr(given, "limit") else given


def _team_spoken_for(given: Input, context: Context) -> str | None:
    if isinstance(given, AnnounceContract):
        return context.project.table(given.table).owner
    return given.approve if isinstance(given, Postmortem) else None


def _as_role(identity: Identity, given: Query, context: Context) -> Input:
    if identity.role:
        if given.role not in (None, identity.role):
            raise Denied(f"{identity.name} has the role {identity.role}, and cannot take another. Leave out `role`.")
        return _with(given, role=identity.role)
    if given.role is not None:
        require(identity, Right.ADMIN, "Choosing a role")
    elif not context.home.settings.access.default_role and _may_show_classified(given, context):
        require(identity, Right.ADMIN, "A query with no role can show classified values, so it")
    return given


def _may_show_classified(given: Query, context: Context) -> bool:
    """That includes what the scan has found, and the columns that an earlier release had."""
    snapshot = read_snapshot(context, given.release)
    with context.ledger.read() as tx:
        known = [
            read_classes(tx, each, versions_on(snapshot.by_product)) for each in (snapshot.project, context.project)
        ]
    return any(c.level.is_classified for each in known for own in each.tables.values() for c in own.values())


def _with(given: Input, **values: object) -> Input:
    return type(given)(**vars(given) | values)
