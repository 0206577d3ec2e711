"""The `incidents` settings, and the words that they share with playbooks and the command line."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from tidegate.project.documents import Section


class IncidentClass(StrEnum):
    """An incident's class."""

    WRONG_VALUE = "wrong-value"
    MISSING_PARTITION = "missing-partition"
    DUPLICATE = "duplicate"
    STALE = "stale"
    EXPOSURE = "exposure"

    @property
    def is_absence(self) -> bool:
        """What readers have may be right. They lack something."""
        return self in (IncidentClass.MISSING_PARTITION, IncidentClass.STALE)


class Detection(StrEnum):
    # Before any reader had it.
    CHECK = "check"
    # After publication.
    ALERT = "alert"
    CONSUMER = "consumer"


class IncidentRole(StrEnum):
    COORDINATION = "coordination"
    COMMUNICATION = "communication"
    OPERATIONS = "operations"


class Containment(StrEnum):
    PAUSE = "pause"
    QUARANTINE = "quarantine"
    STOP_DELIVERY = "stop-delivery"
    WITHDRAW = "withdraw"
    SERVE_EARLIER = "serve-earlier"


class Control(StrEnum):
    SOURCE_CONTRACT = "source_contract"
    LOAD_CHECK = "load_check"
    PUBLISH_GATE = "publish_gate"
    ALERT_ROUTING = "alert_routing"
    CONSUMER_NOTICE = "consumer_notice"


class FailureMode(StrEnum):
    MISSING = "missing"
    DID_NOT_FIRE = "did_not_fire"
    NOT_ROUTED = "not_routed"


class ActionKind(StrEnum):
    PREVENT = "prevent"
    DETECT = "detect"
    MITIGATE = "mitigate"


class BreachKind(StrEnum):
    CONFIDENTIALITY = "confidentiality"
    INTEGRITY = "integrity"
    AVAILABILITY = "availability"


class Risk(StrEnum):
    """To the rights and freedoms of the people concerned."""

    UNLIKELY = "unlikely"
    LIKELY = "likely"
    HIGH = "high"


class Exemption(StrEnum):
    """The grounds of GDPR Art. 34(3) for not telling the people concerned."""

    UNINTELLIGIBLE = "unintelligible"
    RISK_REMOVED = "risk-removed"
    DISPROPORTIONATE = "disproportionate"


class Criteria(Section):
    """Any one of them is enough for its level."""

    tier: int | None = Field(default=None, ge=1, le=3)
    error_percent: float | None = Field(default=None, gt=0)
    consumers: int | None = Field(default=None, ge=1)
    hours: float | None = Field(default=None, gt=0)
    personal_data: bool = False


class IncidentSettings(Section):
    # What meets none of them is SEV4.
    severity: dict[Literal["SEV1", "SEV2", "SEV3"], Criteria] = {
        "SEV1": Criteria(error_percent=10, consumers=10, hours=72, personal_data=True),
        "SEV2": Criteria(tier=1, error_percent=1, consumers=3, hours=24),
        "SEV3": Criteria(tier=2, error_percent=0.1, consumers=1, hours=4),
    }
    # For SEV3 and SEV4, a notice that was sent stands in for its owner's agreement.
    notice_is_enough: bool = False
    # How long a closed incident is watched for a relapse.
    watch_days: float = Field(default=30, ge=0)
    # Who is reminded of a personal data check's clock. Default: the incident's owner.
    privacy_team: str | None = None
    playbooks: str = "incident_playbooks"
