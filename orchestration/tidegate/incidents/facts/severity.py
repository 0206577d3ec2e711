"""The severity matrix, in which the worst criterion wins."""

from dataclasses import dataclass
from datetime import timedelta

from tidegate import prose
from tidegate.project.settings.incidents import IncidentSettings

LOWEST = 4


@dataclass(frozen=True)
class SeverityInputs:
    tier: int | None = None
    error_percent: float | None = None
    consumers: int = 0
    # For how long readers have had the bad data, or gone without the good.
    duration: timedelta = timedelta()
    personal_data: bool = False


@dataclass(frozen=True)
class MetCriterion:
    level: int
    criterion: str
    why: str

    @property
    def key(self) -> str:
        return f"SEV{self.level} {self.criterion}"


def criteria_met(measures: SeverityInputs, settings: IncidentSettings) -> list[MetCriterion]:
    """Return them from the worst level to the mildest."""
    met = []
    for name, limit in settings.severity.items():
        level = int(name[-1])
        if limit.tier and measures.tier and measures.tier <= limit.tier:
            met.append(MetCriterion(level, "tier", f"a tier {measures.tier} table is affected"))
        if limit.error_percent and (measures.error_percent or 0) >= limit.error_percent:
            met.append(MetCriterion(level, "error_percent", f"figures are off by {measures.error_percent:.2f}%"))
        if limit.consumers and measures.consumers >= limit.consumers:
            met.append(MetCriterion(level, "consumers", f"it reached {prose.count(measures.consumers, 'consumer')}"))
        if limit.hours and measures.duration >= timedelta(hours=limit.hours):
            met.append(MetCriterion(level, "hours", f"it has lasted {prose.hours(measures.duration)}"))
        if limit.personal_data and measures.personal_data:
            met.append(MetCriterion(level, "personal_data", "personal data is involved"))
    return sorted(met, key=lambda each: each.level)
