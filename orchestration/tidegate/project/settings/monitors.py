"""The `monitors` settings: how readily a table's own history stops a load."""

from enum import StrEnum

from tidegate.project.documents import Section


class Sensitivity(StrEnum):
    OFF = "off"
    # As `normal`, but what is found stops nothing and tells nobody.
    RECORD = "record"
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"

    @property
    def enforces(self) -> bool:
        return self not in (Sensitivity.OFF, Sensitivity.RECORD)


class MonitorSettings(Section):
    sensitivity: Sensitivity = Sensitivity.RECORD
    # By `TABLE` or `TABLE.COLUMN`.
    overrides: dict[str, Sensitivity] = {}

    def of(self, table: str) -> dict[str | None, Sensitivity]:
        """Return a table's sensitivity under None, and that of each column that has its own."""
        columns: dict[str | None, Sensitivity] = {
            key.removeprefix(f"{table}."): own for key, own in self.overrides.items() if key.startswith(f"{table}.")
        }
        return {None: self.overrides.get(table, self.sensitivity), **columns}

    def watches(self, table: str) -> bool:
        return any(each is not Sensitivity.OFF for each in self.of(table).values())

    def enforces(self, table: str) -> bool:
        return any(each.enforces for each in self.of(table).values())
