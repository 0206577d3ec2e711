"""Builds the jobs from the registry: one for each operation that names one, and two that offer a choice."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import dagster as dg

from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.jobs.forms import form_of
from tidegate.frontends.dagster.jobs.released_forms import (
    NEVER_REFUSED,
    RELEASED_FORMS,
    SECOND_JOBS,
    ReleasedForm,
    Values,
)
from tidegate.frontends.dagster.names import LOOK_UP, RUN_OPERATION, choice_of, step_of
from tidegate.frontends.offered import OPERATIONS, SECTIONS
from tidegate.operations.operation import Input, Operation
from tidegate.operations.result import ExitStatus

GROUP_TAG = "tidegate/group"
# By job: its operation, and its description.
_OWN = {each.job: (each.name, each.summary) for each in OPERATIONS.values() if each.job} | SECOND_JOBS
_CHOICES = {
    LOOK_UP: "Look something up, such as the status, a quarantined batch or an incident's next step. See the log.",
    RUN_OPERATION: "Any operation that changes something, also those without a job of their own.",
}


def one_step_job(
    name: str, description: str, group: str, form: Any, work: Callable[[dg.OpExecutionContext], object]
) -> dg.JobDefinition:
    @dg.op(
        name=step_of(name),
        config_schema=form,
        required_resource_keys={resource.KEY},
        out=dg.Out(dg.Nothing, is_required=False),
    )
    def step(context: dg.OpExecutionContext) -> Iterator[Any]:
        yield from steps.synced(context, lambda: work(context))

    tags = {GROUP_TAG: group.lower().replace(" ", "_")}

    @dg.job(name=name, description=description, tags=tags, executor_def=dg.in_process_executor)
    def job() -> None:
        step()

    return job


def operation_jobs(without: Collection[str] = ()) -> list[dg.JobDefinition]:
    jobs = [
        one_step_job(
            name, _CHOICES[name], "Every day", dg.Field(_selector(name), is_required=True), partial(_work, name)
        )
        for name in _CHOICES
    ]
    for name in (name for name in _OWN if name not in without):
        operation, description = OPERATIONS[_OWN[name][0]], _OWN[name][1]
        section = next(section for section, listed in SECTIONS.items() if operation in listed)
        jobs.append(one_step_job(name, description, section, _own_form(name), partial(_work, name)))
    return jobs


def _own_form(job: str) -> dict[str, dg.Field]:
    fields = {**form_of(OPERATIONS[_OWN[job][0]]), **RELEASED_FORMS.get(job, ReleasedForm()).fields}
    return {name: each for name, each in fields.items() if each}


def _choices(job: str) -> dict[str, Operation]:
    return {choice_of(each)[1]: each for each in OPERATIONS.values() if each.in_dagster and choice_of(each)[0] == job}


def _selector(job: str) -> Any:
    forms = {key: dg.Field(form_of(each), description=each.summary) for key, each in _choices(job).items()}
    return dg.Selector(forms)  # type: ignore[no-untyped-call]


def inputs_of(job: str, config: Values) -> list[Input]:
    """Return what a job's form asks for. A null in it stands for the field's default."""
    if job in _CHOICES:
        ((key, form),) = config.items()
        calls = [(_choices(job)[key].name, form)]
    else:
        fields, translate = _own_form(job), RELEASED_FORMS.get(job, ReleasedForm()).calls
        form = {name: fields[name].default_value if each is None else each for name, each in config.items()}
        calls = list(translate(form)) if translate else [(_OWN[job][0], form)]
    asked = [(OPERATIONS[name], values) for name, values in calls]
    return [
        operation.bind(
            {each.name: values[each.name] for each in operation.parameters if values.get(each.name) is not None}
        )
        for operation, values in asked
    ]


def _work(job: str, step: dg.OpExecutionContext) -> None:
    access, config = resource.access(step), step.op_config
    with access.calling(step, (next(iter(config.values())) if job in _CHOICES else config)["actor"]) as call:
        for given in inputs_of(job, config):
            result = call.execute(given)
            lines = list(result.lines)
            if result.is_preview:
                lines.append("To go ahead, launch this again with `preview: false`.")
            resource.log(step, lines, is_fine=not result.status)
            if result.report:
                access.record(call.context, result.report)
                steps.read_back(call.context, result.report)
    if result.status and job not in NEVER_REFUSED:
        raise resource.failure(lines, may_retry=result.status is ExitStatus.FAILED)
