"""The names of jobs and checks, and a next action as a job with its config. It imports no Dagster."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tidegate.frontends.offered import OPERATIONS
from tidegate.next_action import NextAction, recording
from tidegate.operations.operation import Argument, Effect, Operation, Parameter

RUN = "guarded_run"
GATE_CHECK, COPY_CHECK = "gate", "matches_published"
# The jobs that offer a choice of operations: all those that only read, and all the others.
LOOK_UP, RUN_OPERATION = "look_up", "run_operation"
# Released jobs whose forms do not have the same fields as their operations. See `jobs/released_forms.py`.
OWN_FIELDS = ("backfill", "quarantine_batch", "update_incident", "assess_breach")


def step_of(job: str) -> str:
    return "drain_outbox" if job == "deliver" else f"{job}_form"


def choice_of(operation: Operation) -> tuple[str, str]:
    """Return the job that offers it as a choice, and its key in that job's config."""
    return LOOK_UP if operation.effect is Effect.READS else RUN_OPERATION, re.sub("[ -]", "_", operation.name)


def offered(operation: Operation) -> list[Parameter]:
    shown = (each for each in operation.parameters if isinstance(each.shown, Argument) or each.shown.in_dagster)
    return [each for each in shown if each.type is not Path]


def job_for(action: NextAction) -> tuple[str, dict[str, Any]] | None:
    """Return the job and its step's config, with a placeholder for what is missing. None if it is only a command."""
    operation = OPERATIONS[action.operation]
    values, form = operation.values_of(action), {each.name: each for each in offered(operation)}
    if not operation.in_dagster or not values.keys() <= form.keys():
        return None
    config = {name: values.get(name, name.upper()) for name, each in form.items() if name in values or each.required}
    if operation.job and operation.job not in OWN_FIELDS:
        return operation.job, config
    job, key = choice_of(operation)
    return job, {key: config}


def as_job(action: NextAction) -> str:
    if action.operation == "run":
        return f"the job {RUN}"
    if not (found := job_for(action)):
        return str(action)
    job, config = found
    return f"the job {job}, with `ops: {_yaml({step_of(job): {'config': config}})}`" if config else f"the job {job}"


def in_dagster_terms(text: str) -> str:
    """Replace the command line of each next action that was recorded while the text was made."""
    with recording() as actions:
        commands = sorted(actions, key=len, reverse=True)

    # One that goes on with more arguments is a stored text, and not the action that was recorded.
    pattern = f"(?:{'|'.join(map(re.escape, commands))})(?![\\w-]| --)"
    return re.sub(pattern, lambda match: as_job(actions[match[0]]), text) if commands else text


def _yaml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key}: {_yaml(each)}' for key, each in value.items())}}}"
    return json.dumps(value, ensure_ascii=False)
