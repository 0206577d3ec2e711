"""Playbooks as people write them: one YAML file for each class of failure."""

from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tidegate.bundled import bundled
from tidegate.errors import Problem
from tidegate.project import documents
from tidegate.project.documents import Problems
from tidegate.project.settings.incidents import Containment, IncidentClass, IncidentRole
from tidegate.project.settings.settings_file import ProjectPaths


class PlaybookAction(StrEnum):
    PAUSE = "pause"
    QUARANTINE = "quarantine"
    STOP_DELIVERY = "stop-delivery"
    WITHDRAW = "withdraw"
    SERVE_EARLIER = "serve-earlier"
    LABEL_SUSPECT = "label-suspect"
    TRACE = "trace"
    DELIVER = "deliver"
    TAKE_IN = "take-in"
    RECOVER = "recover"
    RESTATE = "restate"
    PUBLISH = "publish"
    RESUME = "resume"
    CLOSE = "close"


class StepCondition(StrEnum):
    """What a step can depend on, and what can finish a task without anyone saying so."""

    CRISIS = "crisis"
    PERSONAL_DATA = "personal-data"
    FEED = "feed"
    CONTAINED = "contained"
    CAUSE_KNOWN = "cause-known"
    RESTATED = "restated"
    CORRECTED = "corrected"
    AGREED = "agreed"


class PlaybookStep(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str = Field(pattern=r"^[\w-]+$")
    action: PlaybookAction | None = None
    choose: tuple[Containment, ...] = ()
    task: str = ""
    why: str = ""
    role: IncidentRole = IncidentRole.OPERATIONS
    when: StepCondition | None = None
    until: StepCondition | None = None
    # What a person has to check before the action is taken.
    approve: str = ""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(map(bool, (self.action, self.choose, self.task))) != 1:
            raise ValueError("Give the step exactly one of `action`, `choose` and `task`")
        if self.approve and not self.action:
            raise ValueError("Only an `action` takes `approve`")
        return self


class Playbook(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    failure: IncidentClass = Field(alias="class")
    description: str = ""
    steps: tuple[PlaybookStep, ...] = Field(min_length=1)


def playbook_for(home: ProjectPaths, failure: IncidentClass) -> tuple[Playbook, list[Problem]]:
    """A half-edited playbook must not leave on-call without one, so the default stands in for it."""
    problems = Problems()
    own = _read(home, home.path(home.settings.incidents.playbooks), problems)
    return own.get(failure) or _read(home, bundled("incident_playbooks"), problems)[failure], problems


def playbook_problems(home: ProjectPaths) -> list[Problem]:
    problems = Problems()
    _read(home, home.path(home.settings.incidents.playbooks), problems)
    return problems


# Each step of an incident reads the playbooks again.
_parsed = lru_cache(maxsize=32)(documents.parse)


def _read(home: ProjectPaths, folder: Path, problems: Problems) -> dict[IncidentClass, Playbook]:
    found: dict[IncidentClass, Playbook] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() not in (".yaml", ".yml"):
            continue
        with problems:
            document = _parsed(path.read_bytes(), home.shown(path))
            playbook = documents.read_model(Playbook, document, document.value)
            if playbook.failure in found:
                raise document.error(f"There is a playbook for {playbook.failure} already.", "Keep one of the two.")
            for position, step in enumerate(playbook.steps):
                if any(step.id == earlier.id for earlier in playbook.steps[:position]):
                    raise document.at(("steps", position)).error(f"Two steps are named {step.id}.", "Rename one.")
            found[playbook.failure] = playbook
    return found
