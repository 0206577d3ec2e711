"""Gives roles their part of a PostgreSQL copy: grants on its bare columns, row-level security, and a masked view.

These statements lock readers out for a moment, so they run only if the server's catalog is not as they last left it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tidegate import digests, sql
from tidegate.errors import TidegateError
from tidegate.project.settings.access import Mask
from tidegate.quality.classification.copy_access import Grantee, hash_column
from tidegate.quality.classification.patterns import REDACTED

_OURS = "tidegate_for_"
_POLICIES = f"""
select polname, polroles::regrole[]::text[], pg_get_expr(polqual, polrelid), obj_description(oid, 'pg_policy')
from pg_policy where polrelid = $1::regclass and starts_with(polname, '{_OURS}') order by 1
"""
_RIGHTS = """
select relrowsecurity, relacl::text,
    (select array_agg(attacl::text order by attnum) from pg_attribute where attrelid = c.oid)
from pg_class c where oid = $1::regclass
"""
_HOLDERS = """
select distinct grantee::regrole::text from pg_class, aclexplode(relacl)
where oid = $1::regclass and grantee <> relowner
"""
_NOTE = "A masked view, which Tidegate keeps."
_VIEW = """
select pg_get_viewdef(oid), relacl::text, obj_description(oid, 'pg_class') from pg_class where oid = to_regclass($1)
"""


@dataclass(frozen=True)
class Grants:
    run: Callable[..., Any]
    schema: str
    name: str
    labels: str
    # The table's columns, with their types.
    types: Mapping[str, str]
    grantees: Sequence[Grantee]

    @property
    def table(self) -> str:
        return sql.name(self.schema, self.name)

    def view_name(self, role: str) -> str:
        return f"{self.name}_{role}"

    def stand(self) -> bool:
        """Tell whether the server has just what is wanted."""
        sealed = [seal for *_, seal in self._policies()]
        return set(sealed) == {self._seal()} if self.grantees else not sealed

    def take_back(self) -> None:
        """Remove what an earlier delivery made, and nothing of anybody else's."""
        policies = self._policies()
        for policy, roles, *_ in policies:
            view = self._view(policy.removeprefix(_OURS))
            if any(note == _NOTE for *_, note in self.run(_VIEW, [view])):
                self.run(f"drop view {view}")
            self.run(f"drop policy {sql.name(policy)} on {self.table}")
            # As `regrole` spells it, a name is quoted already. A dash stands for everyone.
            for role in roles:
                self.run(f"revoke select on {self.table} from {'public' if role == '-' else role}")
        others = self.run("select from pg_policy where polrelid = $1::regclass", [self.table]).fetchall()
        if policies and not self.grantees and not others:
            self.run(f"alter table {self.table} disable row level security")

    def give(self) -> None:
        for each in self.grantees:
            if not self.run("select from pg_roles where rolname = $1", [each.database_role]).fetchall():
                self._create_role(each.database_role)
            if self.run(_VIEW, [self._view(each.view.role)]).fetchall():
                taken = self.view_name(each.view.role)
                raise TidegateError(
                    f"The view of the role {each.view.role} needs the name {taken}. "
                    "Rename the table or view that has that name."
                )
        for statement in self._statements():
            self.run(statement)
        for each in self.grantees:
            self._keep_to(each)
        seal = self._seal() if self.grantees else ""
        for each in self.grantees:
            self.run(f"comment on policy {sql.name(each.flag)} on {self.table} is {sql.text(seal)}")

    def _keep_to(self, grantee: Grantee) -> None:
        """Default privileges can open a new view to others, and to writing. It acts with its owner's rights."""
        view = self._view(grantee.view.role)
        for (role,) in list(self.run(_HOLDERS, [view])):
            self.run(f"revoke all on {view} from {'public' if role == '-' else role}")
        self.run(f"grant select on {view} to {sql.name(grantee.database_role)}")

    def _create_role(self, role: str) -> None:
        statement = f"create role {sql.name(role)} nologin"
        if not self.run("select from pg_roles where rolname = current_user and (rolcreaterole or rolsuper)").fetchall():
            raise TidegateError(f"The server has no role {role}. Have an administrator run: {statement}")
        self.run(statement)

    def _policies(self) -> list[Any]:
        return list(self.run(_POLICIES, [self.table]))

    def _view(self, role: str) -> str:
        return sql.name(self.schema, self.view_name(role))

    def _seal(self) -> str:
        """Fingerprint what is wanted together with what the catalog has, so that a change to either shows."""
        views = [list(self.run(_VIEW, [self._view(each.view.role)])) for each in self.grantees]
        found = [policy[:3] for policy in self._policies()], list(self.run(_RIGHTS, [self.table])), views
        return digests.of(list(self._statements()), self.types, found)

    def _statements(self) -> Iterator[str]:
        extras = {name for each in self.grantees for name in (each.flag, *map(hash_column, each.view.masks))}
        columns = [name for name in self.types if name not in extras]
        if self.grantees:
            yield f"alter table {self.table} enable row level security"
        # A right to the whole table would outweigh those to single columns.
        for role in ("public", *(sql.name(each.database_role) for each in self.grantees)) if self.grantees else ():
            yield f"revoke all on {self.table} from {role}"
        for each in self.grantees:
            role, flag, view = sql.name(each.database_role), sql.name(each.flag), self._view(each.view.role)
            yield f"create policy {flag} on {self.table} for select to {role} using ({flag})"
            if bare := [name for name in columns if name not in each.view.masks]:
                yield f"grant select ({sql.names(bare)}) on {self.table} to {role}"
            masks = each.view.masks
            values = ", ".join(f"{self._value(name, masks.get(name))} as {sql.name(name)}" for name in columns)
            # The barrier keeps a reader's own functions from seeing rows before the filter does.
            yield f"create view {view} with (security_barrier) as select {values} from {self.table} where {flag}"
            yield f"comment on view {view} is {sql.text(_NOTE)}"
            yield f"grant select on {self.labels} to {role}"
            yield f"grant usage on schema {sql.name(self.schema)} to {role}"

    def _value(self, name: str, mask: Mask | None) -> str:
        if mask is Mask.REDACT:
            return f"{sql.text(REDACTED) if self.types[name] == 'text' else 'null'}::{self.types[name]}"
        return sql.name(hash_column(name) if mask else name)
