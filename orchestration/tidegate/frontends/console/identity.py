"""Who is asking, what they may do, and how that is known. Pure."""

from dataclasses import dataclass

from tidegate.errors import TidegateError
from tidegate.project.data_classes import DataClass
from tidegate.project.settings.access import AccessSettings
from tidegate.project.settings.console import Right
from tidegate.project.settings.settings_file import Settings
from tidegate.storage.credentials import Credential, CredentialKind


class NotSignedIn(TidegateError):
    """Nobody is known to be asking."""


class Denied(TidegateError):
    """The one who asks is known, and may not."""


@dataclass(frozen=True)
class Identity:
    name: str
    # How the name was proved, as the audit log gives it.
    verified: str
    right: Right
    role: str | None = None
    teams: tuple[str, ...] = ()

    def sees_all_tables(self, access: AccessSettings) -> bool:
        """Whether the masks that every command applies are all that the role asks for."""
        if self.role is None:
            return True
        role = access.role(self.role)
        return role.tables is None and not DataClass.INTERNAL.exceeds(role.clearance)


def identity_of(credential: Credential, settings: Settings) -> Identity:
    """Groups are looked up at each request, so that an edit of the settings holds at once."""
    name, right, role, teams = credential.name, credential.can, credential.role, tuple(credential.teams)
    if credential.kind is CredentialKind.OIDC_SESSION:
        own = [access for group, access in settings.console.groups.items() if group in credential.groups]
        if not own:
            raise Denied(f"{name} is in no group under `console.groups` in tidegate.yaml. Ask the project's admins.")
        # Both come from one group, so that no mix of groups gives more than one of them does.
        highest = max(own, key=lambda access: access.can.rank)
        right, role = highest.can, highest.role
        teams = tuple(dict.fromkeys(access.team for access in own if access.team))
    if role is None and right is Right.READ:
        role = settings.access.default_role
    if role is not None and role not in settings.access.roles:
        raise Denied(f"{name} has the role {role}, which is not under `access.roles`. Ask the project's admins.")
    return Identity(name, credential.kind.value, right, role, teams)
