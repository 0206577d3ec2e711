"""The jobs of the personal data check and the postmortem."""

from datetime import datetime
from typing import Literal

import dagster as dg
from pydantic import Field

from tidegate.errors import TidegateError
from tidegate.frontends.dagster.forms import action_job
from tidegate.frontends.dagster.incidents import IncidentForm
from tidegate.incidents.breaches.decisions import BreachAssessment, BreachDecision
from tidegate.operations import breach_acts
from tidegate.operations.actions import OperationResult
from tidegate.project.settings.incidents import BreachKind, Exemption, Risk
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context


class AssessForm(IncidentForm):
    confidentiality: bool = Field(description="Exposure to staff, or of pseudonymous data, counts.")
    integrity: bool
    availability: bool = Field(description="If all three are false, it is recorded as no breach.")
    reason: str = Field(description="Why. It stays in the register.")
    aware_at: str | None = Field(None, description="When it became known. Default: when the check started.")
    columns: list[str] = Field([], description="Those that hold personal data and are not classified.")
    person: str | None = Field(None, description="The column that tells people apart.")


class DecideForm(IncidentForm):
    reason: str = Field("", description="Why. It stays in the register.")
    risk: Literal["undecided", "unlikely", "likely", "high"] = "undecided"
    authority_notified: bool | None = None
    people_told: bool | None = None
    exemption: Literal["none", "unintelligible", "risk-removed", "disproportionate"] = "none"
    processor_notice: str | None = Field(None, description="The notice from or to a processor, or that there is none.")
    record_outdated: bool | None = Field(None, description="Whether the record of processing is out of date.")
    authority_at: str | None = Field(None, description="When the authority was notified, such as 2026-03-01T14:30.")
    people_at: str | None = Field(None, description="When the people were told.")
    delay_reason: str = Field("", description="Why the authority was notified after the 72 hours.")
    remedial_action: str = Field("", description="What was done to remedy the breach.")


def _time(own: Context, written: str | None) -> datetime | None:
    try:
        return breach_acts.in_project_time(own, datetime.fromisoformat(written) if written else None)
    except ValueError:
        raise TidegateError(f"{written} is no time. Write it like 2026-03-01T14:30.") from None


def _assess(own: Context, form: AssessForm) -> OperationResult:
    aware = _time(own, form.aware_at)
    kinds = [kind for kind in BreachKind if getattr(form, kind)]
    return breach_acts.assess(
        own, form.incident, BreachAssessment(kinds, form.reason, aware, form.columns, form.person)
    )


def _decide(own: Context, form: DecideForm) -> OperationResult:
    for day in (each for each in (form.authority_at, form.people_at) if each and ":" not in each):
        raise TidegateError(f"{day} has no time of day. Write it like 2026-03-01T14:30.")
    said = BreachDecision(
        form.reason,
        None if form.risk == "undecided" else Risk(form.risk),
        form.authority_notified,
        form.people_told,
        None if form.exemption == "none" else Exemption(form.exemption),
        form.processor_notice,
        form.record_outdated,
        _time(own, form.authority_at),
        _time(own, form.people_at),
        form.delay_reason,
        form.remedial_action,
    )
    return breach_acts.decide(own, form.incident, said)


def _postmortem(own: Context, form: IncidentForm) -> OperationResult:
    from tidegate.operations.postmortem_files import issue

    return issue(own, form.incident)


def definitions(home: ProjectPaths) -> dg.Definitions:
    return dg.Definitions(
        jobs=[
            action_job("assess_breach", "Record whether an incident is a personal data breach.", AssessForm, _assess),
            action_job("decide_breach", "Record the decisions on a breach. It notifies nobody.", DecideForm, _decide),
            action_job("write_postmortem", "Write an incident's postmortem.", IncidentForm, _postmortem),
        ]
    )
