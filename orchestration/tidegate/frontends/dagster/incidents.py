"""An incident's jobs, and the sensor that keeps incidents true."""

from dataclasses import replace
from datetime import date
from typing import Literal

import dagster as dg
from pydantic import Field

from tidegate.errors import Refusal, TidegateError
from tidegate.frontends.dagster.forms import action_job
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.lifecycle import relapses, report
from tidegate.incidents.lifecycle.opening import BadData, Declaration
from tidegate.operations import acts
from tidegate.operations.actions import OperationResult
from tidegate.operations.follow_up import follow_up
from tidegate.operations.playbook_runs import runner
from tidegate.project.settings.incidents import Containment, Detection, IncidentClass, IncidentRole
from tidegate.project.settings.settings_file import ProjectPaths, find_project
from tidegate.storage.context import Context, open_context
from tidegate.storage.records.incidents import EntryKind

Choice = Literal["pause", "quarantine", "stop-delivery", "withdraw", "serve-earlier"]


class Acted(dg.Config):
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


class Ranged(Acted):
    product: str = Field(description="The product, or the feed, that is affected.")
    first: str | None = Field(None, description="The first partition, such as 2026-03-01.")
    last: str | None = Field(None, description="The last partition. Default: the first.")
    release: int | None = Field(None, description="The release that had the bad rows. Default: the current one.")

    def suspect(self) -> BadData:
        return BadData(self.product, self.first, self.last, self.release)


class OpenForm(Ranged):
    title: str = Field(description="What is wrong, in a few words.")
    failure: Literal["wrong-value", "missing-partition", "duplicate", "stale", "exposure"] = Field(
        description="The incident's class."
    )
    detected_by: Literal["check", "alert", "consumer"] = "consumer"
    symptom: str = Field("", description="What is seen.")
    expected: str = Field("", description="What should have been seen.")
    reported: str = Field("", description="What consumers said.")
    severity: Literal["SEV1", "SEV2", "SEV3", "SEV4"] = Field("SEV4", description="The matrix can still raise it.")
    crisis: bool = Field(False, description="Figures were reported outside the company.")
    personal_data: bool = Field(False, description="It may touch personal data.")
    figure: str = Field("", description="The number column that people care about.")
    unit: str = Field("", description="That column's unit, such as EUR.")


class IncidentForm(Acted):
    incident: int = Field(description="The incident's number.")


class ReasonedForm(IncidentForm):
    reason: str = Field(description="Why. It stays on the record.")


class WidenForm(Ranged, ReasonedForm):
    pass


class NoteForm(IncidentForm):
    text: str
    kind: Literal["observation", "hypothesis", "decision", "root cause"] = "observation"


class UpdateForm(IncidentForm):
    severity: int | None = Field(None, ge=1, le=4, description="1 to 4. Lowering it needs a reason.")
    crisis: bool | None = None
    personal_data: bool | None = None
    coordination: str | None = Field(None, description="Who has this role.")
    communication: str | None = Field(None, description="Who has this role.")
    operations: str | None = Field(None, description="Who has this role.")
    reason: str = ""


class ContainForm(IncidentForm):
    choice: Choice
    delivery: str | None = Field(None, description="For stop-delivery: which copy. Default: each affected one.")
    release: int | None = Field(None, description="For serve-earlier. Default: the last before the bad rows.")


class PlaybookForm(IncidentForm):
    preview: bool = Field(True, description="Only log the steps. Launch again with false to run them.")
    choose: str | None = Field(None, description=f"Where the playbook asks: {', '.join(Containment)}.")
    task_done: str | None = Field(None, description="The id of a task that you have done.")
    approve: str | None = Field(None, description="The id of a step that waits for approval.")


class SignOffForm(IncidentForm):
    consumer: str = Field(description="A copy or another reader that the incident reached.")
    retried: bool = Field(False, description="Its task was tried again, and came out right.")
    agreed: bool = Field(True, description="Its owner agrees with the correction.")
    reason: str = ""


class IrreversibleForm(IncidentForm):
    text: str = Field(description="What was done on the bad data.")
    owner: str = Field(description="Who reviews it.")


class UnknownForm(IncidentForm):
    what: str | None = Field(None, description="An item's key or a new question. Default: all that are unowned.")
    owner: str
    next_check: str = Field(description="A day, such as 2026-03-09.")


class ReviewForm(ReasonedForm):
    item: str = Field(description="The key of an irreversible action, or of an unknown.")


def _open(own: Context, form: OpenForm) -> OperationResult:
    same = form.model_dump(include={"symptom", "expected", "reported", "crisis", "personal_data", "figure", "unit"})
    declared = Declaration(form.suspect(), IncidentClass(form.failure), form.title, Detection(form.detected_by), **same)
    return acts.open_incident(own, replace(declared, severity=int(form.severity[-1])))


def _show(own: Context, form: IncidentForm) -> OperationResult:
    advice = runner.advise(own, form.incident).lines
    return OperationResult({}, [*report.lines(own, read_case(own, form.incident)), "", *advice])


def _note(own: Context, form: NoteForm) -> OperationResult:
    if form.kind == "root cause":
        return acts.root_cause(own, form.incident, form.text)
    return acts.note(own, form.incident, EntryKind(form.kind), form.text)


def _update(own: Context, form: UpdateForm) -> OperationResult:
    for role in (role for role in IncidentRole if getattr(form, role)):
        acts.assign(own, form.incident, role, getattr(form, role))
    flags = {"crisis": form.crisis, "personal_data": form.personal_data}
    return acts.amend(own, form.incident, form.severity, form.reason, **flags)


def _playbook(own: Context, form: PlaybookForm) -> OperationResult:
    if form.preview:
        return runner.preview(own, form.incident)
    if form.choose and form.choose not in list(Containment):
        raise TidegateError(f"{form.choose} is no containment. Choose from: {', '.join(Containment)}.")
    if form.task_done:
        runner.mark(own, form.incident, form.task_done, skip=False, reason="")
    return _finished(runner.run(own, form.incident, Containment(form.choose) if form.choose else None, form.approve))


def _finished(done: OperationResult) -> OperationResult:
    if done.facts["unfinished"]:
        raise Refusal("\n".join(done.lines))
    return done


def _unknown(own: Context, form: UnknownForm) -> OperationResult:
    try:
        day = date.fromisoformat(form.next_check)
    except ValueError:
        raise TidegateError(f"{form.next_check} is no day. Write it like 2026-03-09.") from None
    return acts.unknown(own, form.incident, form.what, form.owner, day)


def _close(own: Context, form: IncidentForm) -> OperationResult:
    done = acts.close(own, form.incident)
    if done.facts["left"]:
        raise Refusal("\n".join(done.lines))
    return done


def _jobs() -> list[dg.JobDefinition]:
    return [
        action_job("open_incident", "Open an incident, and pin its evidence. This contains nothing.", OpenForm, _open),
        action_job("show_incident", "Log an incident's record, and what to do now.", IncidentForm, _show),
        action_job("note_incident", "Add to an incident's timeline, or record its root cause.", NoteForm, _note),
        action_job("update_incident", "Change an incident's severity, flags or roles.", UpdateForm, _update),
        action_job(
            "widen_incident",
            "Add more bad data: other partitions, or the table upstream where it began.",
            WidenForm,
            lambda own, form: acts.widen(own, form.incident, form.suspect(), form.reason),
        ),
        action_job(
            "contain_incident",
            "Stop an incident from going further.",
            ContainForm,
            lambda own, form: _finished(
                acts.contain(own, form.incident, Containment(form.choice), form.delivery, form.release)
            ),
        ),
        action_job(
            "run_playbook", "Run an incident's playbook, up to a step that needs a person.", PlaybookForm, _playbook
        ),
        action_job(
            "sign_off",
            "Record that a consumer's task was tried again, and that its owner agrees.",
            SignOffForm,
            lambda own, form: acts.sign_off(
                own, form.incident, form.consumer, retried=form.retried, agreed=form.agreed, reason=form.reason
            ),
        ),
        action_job(
            "record_irreversible",
            "Record something that correcting the data does not undo.",
            IrreversibleForm,
            lambda own, form: acts.irreversible(own, form.incident, form.text, form.owner),
        ),
        action_job("record_unknown", "Give what is still unknown an owner and a next check.", UnknownForm, _unknown),
        action_job(
            "review_item",
            "Record what was done about an irreversible action, or the answer to an unknown.",
            ReviewForm,
            lambda own, form: acts.review(own, form.incident, form.item, form.reason),
        ),
        action_job("close_incident", "Verify afresh and close it, or fail with what is left.", IncidentForm, _close),
        action_job(
            "dismiss_incident",
            "End an incident in which nothing was wrong after all.",
            ReasonedForm,
            lambda own, form: acts.dismiss(own, form.incident, form.reason),
        ),
        action_job(
            "reopen_incident",
            "Reopen an incident. Its consumers' owners have to agree again.",
            ReasonedForm,
            lambda own, form: acts.reopen(own, form.incident, form.reason),
        ),
    ]


def definitions(home: ProjectPaths) -> dg.Definitions:
    recheck = action_job(
        "recheck_incidents",
        "Read the copies of the incidents that were closed lately, and reopen one whose proof no longer holds.",
        Acted,
        lambda own, _: _recheck(own),
    )

    @dg.sensor(job=recheck, minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
    def incident_watch() -> dg.RunRequest | dg.SkipReason:
        """Raises severities as time passes, sends notices, and has closed incidents' copies read again."""
        own = replace(open_context(find_project(home.root)), actor="dagster")
        said = follow_up(own)
        # Reading a copy can outlast a sensor's minute, so a run does it.
        if state := relapses.copies_state(own):
            return dg.RunRequest(run_key=state)
        return dg.SkipReason(" ".join(said) or "Nothing has changed.")

    return dg.Definitions(jobs=[*_jobs(), recheck], sensors=[incident_watch])


def _recheck(own: Context) -> OperationResult:
    relapses.read_copies(own)
    return OperationResult({}, follow_up(own) or ["Every closed incident's proof still holds."])
