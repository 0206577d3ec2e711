"""Every operation, through every front end that offers it."""

import ast
import json
import re
import shlex
from pathlib import Path
from pkgutil import resolve_name
from typing import get_type_hints

import dagster as dg
import pytest
from ruamel.yaml import YAML

import tidegate as api
from tests.docs.pages import ROOT, prose_of, scripts
from tests.harness import day, tidegate
from tests.incidents.support import SHEET, declare
from tidegate.frontends.dagster import names
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.frontends.dagster.jobs import operation_jobs
from tidegate.frontends.dagster.resource import Access
from tidegate.frontends.offered import OPERATIONS
from tidegate.next_action import NextAction
from tidegate.operations.definitions import containment, incidents, recovery
from tidegate.operations.execution import Call
from tidegate.operations.formatting import jsonable
from tidegate.operations.result import ExitStatus, OperationResult


@pytest.fixture(scope="module")
def source():
    return {path: ast.parse(path.read_text()) for path in Path(api.__file__).parent.rglob("*.py")}


@pytest.fixture
def asked(monkeypatch):
    """The inputs that reach `execute`, which gives `asked.answer` and runs no handler."""

    class Asked(list):
        answer = OperationResult({"said": 1}, ["As asked."])

    found = Asked()
    monkeypatch.setattr(Call, "execute", lambda call, given: found.append(given) or found.answer)
    return found


@pytest.fixture(scope="module")
def jobs():
    return {job.name: job for job in operation_jobs.operation_jobs()}


@pytest.fixture
def submit(jobs):
    """Return the inputs for a form that Dagster has checked and completed. A whole run would take a second."""

    def submit(name, form):
        step = names.step_of(name)
        config = dg.validate_run_config(jobs[name], {"ops": {step: {"config": form}}})
        return [shape(each) for each in operation_jobs.inputs_of(name, config["ops"][step]["config"])]

    return submit


def typed(asked, words):
    ran = tidegate(*words, "--json")
    assert (ran.status, ran.json) == (0, {"said": 1}), ran.err
    return asked.pop()


def as_form(given):
    values = {each.name: getattr(given, each.name) for each in names.offered(given.operation)}
    return json.loads(json.dumps(jsonable(values)))


def shape(given):
    return type(given), as_form(given)


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_each_front_end_gives_the_handler_the_same_input(operation, asked, submit):
    assert get_type_hints(resolve_name(operation.handler_path))["given"] is operation.input
    assert operation.summary.endswith(".")
    if not operation.on_command_line:
        return
    words = shlex.split(f"{operation.name} {operation.example.partition(' > ')[0]}")
    given = typed(asked, words)
    assert type(given) is operation.input
    if operation.in_dagster:
        assert not any(each.required for each in operation.parameters if each not in names.offered(operation))
        job, key = names.choice_of(operation)
        assert submit(job, {key: as_form(given)}) == [shape(given)]
        if operation.job and operation.job not in names.OWN_FIELDS:
            assert submit(operation.job, as_form(given))[0] == shape(given)
    asked.answer = OperationResult({}, ["It went wrong."], ExitStatus.REFUSED)
    ran = tidegate(*words)
    assert (ran.status, ran.out) == (1, "It went wrong.\n")


@pytest.mark.parametrize("status", ExitStatus)
def test_a_job_succeeds_only_if_its_operation_was_fine(status, asked, jobs, tmp_path):
    asked.answer = OperationResult({}, ["As it went."], status)
    resources = {"tidegate": dg.ResourceDefinition.hardcoded_resource(Access(tmp_path))}
    result = jobs["verify"].execute_in_process(resources=resources, raise_on_error=False)
    failures = [event.step_failure_data.user_failure_data.description for event in result.get_step_failure_events()]
    assert failures == (["As it went."] if status else [])


@pytest.mark.parametrize(
    ("job", "form", "inputs"),
    [
        ("roll_back", {"product": "p", "preview": None}, [containment.RollBack(product="p", preview=True)]),
        ("withdraw", {"product": "p"}, [containment.Withdraw(product="p", preview=True)]),
        ("backfill", {"product": "p", "publish": False}, [recovery.Backfill(product="p", no_publish=True)]),
        ("discard_restatement", {"reason": "r"}, [recovery.Publish(discard=True, reason="r")]),
        ("quarantine_batch", {"batch": 4, "reason": "r"}, [containment.QuarantineBatch(batch="4", reason="r")]),
        ("lift_suspicion", {"product": "p", "reason": "r"}, [containment.Suspect(product="p", reason="r", lift=True)]),
        ("show_incident", {"incident": 1}, [incidents.ShowIncident(incident=1), incidents.NextStep(incident=1)]),
        (
            "note_incident",
            {"incident": 1, "text": "t", "kind": "root cause"},
            [incidents.RecordCause(incident=1, text="t")],
        ),
        (
            "update_incident",
            {"incident": 1, "severity": 2, "operations": "data"},
            [
                incidents.AssignRole(incident=1, role="operations", holder="data"),
                incidents.UpdateIncident(incident=1, severity="SEV2"),
            ],
        ),
        (
            "run_playbook",
            {"incident": 1, "preview": False, "task_done": "fix"},
            [incidents.FinishStep(incident=1, step="fix"), incidents.RunPlaybook(incident=1)],
        ),
        ("run_playbook", {"incident": 1, "task_done": "fix"}, [incidents.RunPlaybook(incident=1, preview=True)]),
        (
            "sign_off",
            {"incident": 1, "consumer": "c", "retried": True, "agreed": False},
            [incidents.RecordRetry(incident=1, consumer="c")],
        ),
        (
            "assess_breach",
            {"incident": 1, "reason": "r", "confidentiality": False, "integrity": False, "availability": False},
            [incidents.AssessBreach(incident=1, reason="r", not_a_breach=True)],
        ),
        ("decide_breach", {"incident": 1, "risk": "high"}, [incidents.DecideBreach(incident=1, risk="high")]),
    ],
)
def test_released_forms_keep_their_meaning(job, form, inputs, submit):
    assert submit(job, form) == list(map(shape, inputs))


def test_the_python_api_executes_operations_too(asked):
    asked.answer = OperationResult({"also_stops": ["below"], "deliveries_remaining": []}, [])
    assert api.hold("takings", "to be sure").also_stops == ("below",)
    assert list(map(shape, asked)) == [shape(containment.Hold(product="takings", reason="to be sure"))]


def test_each_next_action_in_the_source_names_an_operation_and_its_arguments(source):
    calls = [
        node
        for path, tree in source.items()
        # It reads stored commands back, and checks each against the registry.
        if path.parts[-2:] != ("night", "links.py")
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "NextAction"
        # The console makes some again from their stored form.
        if isinstance(node.args[0], ast.Constant)
    ]
    assert len(calls) > 100
    for call in calls:
        operation = OPERATIONS[ast.literal_eval(call.args[0])]
        action = NextAction(operation.name, *call.args[1:], **{each.arg: True for each in call.keywords if each.arg})
        assert operation.on_command_line
        named = action.options.keys() - {"--help", "--project"}
        assert len(operation.values_of(action)) == len(action.arguments) + len(named), ast.unparse(call)


def test_no_message_spells_out_a_command(source):
    command = re.compile(rf"(?<![\w/-])tidegate ({'|'.join({name.split()[0] for name in OPERATIONS})})\b")
    # These write comments into users' files.
    exempt = ("scaffold.py", "drafting.py", "markdown.py")
    for path, tree in ((path, tree) for path, tree in source.items() if path.name not in exempt):
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings)
        assert not [node.value for node in texts if command.search(str(node.value))], path


def test_all_that_the_on_call_page_types_is_offered_in_dagster():
    page = ROOT / "docs/guides/on-call.md"
    commands = [each.split() for each in re.findall(r"`tidegate ([^`]+)`", prose_of(page))]
    commands += [words for script in scripts(page) for words in script]
    named = [OPERATIONS.get(" ".join(words[:2])) or OPERATIONS[words[0]] for words in commands]
    # A run is the job of the assets, and `ui` starts Dagster.
    assert {each.name for each in named if not each.in_dagster} <= {"run", "ui"}
    assert len(named) > 15


@pytest.mark.long
def test_dagster_looks_things_up_and_names_jobs_that_can_be_launched(shop, monkeypatch):
    definitions, instance = build_definitions(shop.root), dg.DagsterInstance.ephemeral()

    def launch(job, ops):
        result = definitions.resolve_job_def(job).execute_in_process({"ops": ops}, instance, raise_on_error=False)
        logged = [each.user_message for each in instance.all_logs(result.run_id) if not each.dagster_event]
        assert result.success, logged
        return "\n".join(logged)

    def follow(said):
        ((job, config),) = re.findall(r"the job (\w+), with `ops: ([^`]*)`", said)
        return launch(job, YAML().load(config))

    reason = "not: tidegate status"
    held = launch("pause_publication", {"pause_publication_form": {"config": {"product": "takings", "reason": reason}}})
    assert "tidegate resume" not in held
    assert f"(dagster: {reason})" in launch("look_up", {"look_up_form": {"config": {"status": {}}}})
    assert "takings is resumed" in follow(held)

    shop.write(SHEET, "edited\n")
    launch("deliver", {"drain_outbox": {"config": {"again": ["ledger_sheet"]}}})
    assert day(3) in shop.read(SHEET)

    declare(shop)
    assigned = {"incident_assign": {"incident": 1, "role": "coordination", "holder": "tills", "actor": "finance"}}
    launch("run_operation", {"run_operation_form": {"config": assigned}})
    assert [each["actor"] for each in shop.json("incident", "show", 1)["timeline"] if each["topic"] == "role"] == [
        "finance"
    ]
    launch(
        "write_postmortem",
        {"write_postmortem_form": {"config": {"incident": 1, "answers": ["causal-chain=It was May"]}}},
    )
    assert "It was May" in shop.read("postmortems/incident-1.md")
