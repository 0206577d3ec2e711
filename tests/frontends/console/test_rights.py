"""Every route of the console, held to its right and to the role."""

import re
import shlex

import pytest
from fastapi.routing import iter_route_contexts

from tests.conftest import copy_of
from tests.frontends.console.support import client, console, token
from tests.harness import at, day, tidegate
from tidegate.frontends.console import permissions
from tidegate.frontends.console.tasks import Tasks
from tidegate.frontends.web.pages import static_files
from tidegate.operations.execution import Call
from tidegate.operations.formatting import jsonable
from tidegate.operations.result import OperationResult

RIGHTS = ("read", "respond", "admin")
# Written out, so that a new route or operation fails here until someone has decided who gets it.
OPERATIONS = {
    "read": """status, query, history, gate, sla, scores, quarantine list, quarantine show, alert list, alert show,
        monitor list, incident list, incident show, incident next, review, finding list, drill history, impact,
        explain, access show, contract list""",
    "respond": """run, skip, hold, resume, rollback, withdraw, suspect, waive, quarantine add, quarantine release,
        quarantine reject, drift accept, alert ack, alert snooze, monitor once, monitor normal, monitor fault, backfill,
        publish, deliver, resend, verify, incident open, incident run, incident done, incident contain, incident note,
        incident cause, incident assign, incident update, incident widen, incident retried, incident sign-off,
        incident irreversible, incident unknown, incident review, incident close, incident dismiss, incident reopen,
        breach show, breach assess, breach decide, breach register, postmortem, replay, finding accept, finding add,
        finding action, finding done, finding drop, lineage add-reader, access scan, validate, doctor,
        contract announce, contract approve""",
    "admin": """lock, incident fixture, drill all, access declassify, access reclassify, retention, privacy list,
        privacy done, privacy legal-hold, audit show, audit verify, state overwrite, state repair, token list,
        token revoke""",
}
# The other routes, each with its right, and an address that it answers.
ROUTES = {
    "GET /": ("read", "/"),
    "GET /alert-{number:int}": ("read", "/alert-1"),
    "GET /batch-{number:int}": ("read", "/batch-2"),
    "GET /do-{name}": ("read", "/do-alert_show"),
    "POST /do": ("respond", "/do"),
    "GET /task-{task_id}": ("read", f"/task-{'0' * 32}"),
    "GET /account": ("read", "/account"),
    "POST /sign-out": ("read", "/sign-out"),
    "GET /{name}.html": ("read", "/index.html"),
    "GET /graph.js": ("read", "/graph.js"),
    "GET /metrics": ("read", "/metrics"),
    "GET /api/tasks/{task}": ("read", f"/api/tasks/{'0' * 32}"),
    "POST /api/v1/lineage": ("respond", "/api/v1/lineage"),
    "POST /api/v1/lineage/batch": ("respond", "/api/v1/lineage/batch"),
}
# They say nothing of the project, or check a secret of their own.
OPEN = {
    *("GET /sign-in", "POST /sign-in", "GET /sign-in/oidc", "GET /sign-in/callback", "GET /openapi.json"),
    *("GET /notice/{token}/open", "POST /notice/{token}/open", "POST /answers/slack", "POST /answers/pagerduty"),
    *(f"GET /{name}" for name in static_files()),
}
FOR_A_LIMITED_ROLE = {"query", "status", "gate", "hold", "alert ack", "alert snooze", "incident note"}
# Nothing of these may reach the role `ely`: other tables, the rows of Rye, and the values of a quarantined batch.
HIDDEN = re.compile(r"two_day_takings|receipts|Rye|71\.17|misplaced")


@pytest.fixture(scope="module")
def shop(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("rights"))
    roles = "{ely: {tables: {takings: {rows: \"town = 'Ely'\"}}}, staff: {}}"
    shop.append("tidegate.yaml", f"access: {{roles: {roles}}}\nconsole: {{requests_per_minute: 100000}}\n")
    shop.land(3, 71.17, suffix="b", branch="02")
    shop.land(4, 40, state="misplaced")
    with at("05 06:00"):
        shop.run()
        where = ("--product", "takings", "--from", day(2), "--to", day(2), "--class", "wrong-value")
        shop.cli("incident", "open", *where, "--title", "two_day_takings is off too")
        shop.cli("hold", "two_day_takings", "--reason", "see receipts")
    return shop


@pytest.fixture(scope="module")
def app(shop):
    return console(shop)


@pytest.fixture(scope="module")
def callers(shop, app):
    found = {can: client(shop, can, app, teams=["finance", "tills"] * (can == "respond")) for can in RIGHTS}
    wrong = client(shop, app=app)
    wrong.headers["Authorization"] = f"Bearer {token(shop)}x"
    return {"nobody": client(shop, app=app), "wrong": wrong, **found}


class Reached(Exception):
    """The request got as far as its operation."""


def fields_of(operation, monkeypatch):
    """Its example from the command's help, as a request's fields."""
    found = []
    with monkeypatch.context() as patch:
        patch.setattr(Call, "execute", lambda call, given: found.append(given) or OperationResult({}, []))
        tidegate(*shlex.split(f"{operation.name} {re.sub(r'daily_sales|sales', 'takings', operation.example)}"))
    values = {each.name: jsonable(getattr(found[0], each.name)) for each in permissions.offered(operation)}
    return {name: value for name, value in values.items() if value is not None}


def test_every_route_is_held_to_its_right_and_role(shop, app, callers, monkeypatch):
    needs = {name.strip(): right for right, names in OPERATIONS.items() for name in names.split(",")}
    assert needs.keys() == permissions.SERVED.keys()
    bodies = {name: fields_of(operation, monkeypatch) for name, operation in permissions.SERVED.items()}
    bodies["alert ack"]["alert"] = bodies["alert snooze"]["alert"] = 1
    bodies["query"]["release"] = 1
    bodies["incident note"]["incident"] = max(each["id"] for each in shop.json("incident", "list"))
    limited, reached = client(shop, "respond", app, role="ely"), []

    def stop(*arguments):
        reached.append(arguments)
        raise Reached

    monkeypatch.setattr(Call, "execute", stop)
    monkeypatch.setattr(Tasks, "start", stop)
    monkeypatch.setattr(app.state.log, "disabled", True)
    routes = {f"{method} {each.path}" for each in iter_route_contexts(app.routes) for method in each.methods - {"HEAD"}}
    assert routes >= OPEN | ROUTES.keys()
    for route in sorted(routes - OPEN):
        method, path = route.split()
        name = path.removeprefix("/api/").replace("/", " ")
        right, address = ROUTES[route] if route in ROUTES else (needs[name], path)
        sent = {} if route in ROUTES else {"params" if method == "GET" else "json": bodies[name]}
        for who, caller in callers.items():
            reached.clear()
            answer = caller.request(method, address, **sent)
            if who not in RIGHTS:
                to_sign_in = answer.headers.get("Location", "").startswith("/sign-in?next=")
                assert (answer.status_code == 401 or to_sign_in) and not reached, (route, who)
            elif RIGHTS.index(who) < RIGHTS.index(right):
                assert (answer.status_code, reached) == (403, []), (route, who)
            elif route in ROUTES:
                assert answer.status_code not in (401, 403), (route, who)
            else:
                # A GET never records anything, and this example would send a test alert.
                assert reached or route == "GET /api/doctor", (route, who, answer.text)
        reached.clear()
        answer = limited.request(method, address, **sent)
        assert not HIDDEN.search(answer.text), route
        if route not in ROUTES:
            # The alert is on a feed, which the role does not have.
            assert bool(reached) == (name in FOR_A_LIMITED_ROLE - {"alert ack", "alert snooze"}), route


def test_a_limited_role_gets_its_own_rows_and_nothing_of_other_tables(shop, app, callers):
    ely = client(shop, "respond", app, role="ely")
    towns = {"sql": "select distinct town from takings order by 1"}
    assert ely.get("/api/query", params=towns).json() == [{"town": "Ely"}]
    assert len(callers["read"].get("/api/query", params=towns).json()) == 2
    assert ely.get("/api/query", params=towns | {"role": "staff"}).status_code == 403
    hidden, missing = (ely.get("/api/status", params={"product": name}) for name in ("two_day_takings", "nothing"))
    assert (hidden.status_code, hidden.text) == (403, missing.text)
    assert [each["name"] for each in ely.get("/api/status").json()["products"]] == ["takings"]

    others = callers["respond"].post("/api/hold", json={"product": "receipts", "reason": "r"})
    assert ely.get(others.headers["Location"]).status_code == 403
    answers = [
        ely.post("/api/hold", json={"product": "takings", "reason": "r"}),
        ely.get("/api/status", params={"product": "takings", "partition": day(3)}),
        ely.get("/api/gate", params={"product": "takings"}),
        ely.get("/api/gate", params={"product": "takings", "copy": "none"}),
        ely.get("/api/query", params={"sql": "from nothing"}),
        ely.get("/api/query", params={"sql": "from tidegate_labels"}),
    ]
    pages, waiting = set(), ["index.html"]
    while waiting:
        if (name := waiting.pop()) not in pages:
            pages.add(name)
            answers.append(ely.get(f"/{name}"))
            assert answers[-1].status_code == 200, name
            waiting += re.findall(r'href="([\w.-]+\.html)', answers[-1].text)
    assert {"table-takings.html", "incidents.html"} <= pages
    assert [(str(each.url), found) for each in answers if (found := HIDDEN.findall(each.text))] == []


def test_options_teams_and_a_role_of_all_products(shop, app, callers):
    (batch,) = (each["id"] for each in shop.json("quarantine", "list"))

    def rows(caller, **more):
        answer = caller.get("/api/quarantine/show", params={"batch": batch, **more})
        return answer.status_code if answer.is_error else sum(len(each["rows"]) for each in answer.json()["results"])

    assert (rows(callers["read"]), rows(client(shop, "read", app, role="staff"))) == (1, 0)
    assert (rows(callers["respond"], unmasked=True), rows(callers["admin"], unmasked=True)) == (403, 1)
    answer = {"dataset": "takings", "confirm": "ledger_sheet", "reason": "r"}
    assert callers["read"].post("/api/impact", json=answer).status_code == 403
    outsider = client(shop, "respond", app, teams=["tills"])
    approval = {"table": "takings", "version": "2.0.0", "reason": "r"}
    assert outsider.post("/api/contract/approve", json=approval).status_code == 403
    assert outsider.post("/api/postmortem", json={"incident": 1, "approve": "finance"}).status_code == 403
    assert callers["respond"].post("/api/contract/approve", json=approval).status_code == 200


def test_a_query_with_no_role_needs_an_admin_once_the_scan_has_found_personal_data(empty_shop):
    empty_shop.write("landing/branches.csv", "branch,town\n01,ann@example.com\n")
    empty_shop.land(1, 10)
    empty_shop.run()
    app, asked = console(empty_shop), {"params": {"sql": "select 1"}}
    answers = [client(empty_shop, can, app).get("/api/query", **asked).status_code for can in RIGHTS]
    assert answers == [403, 403, 200]
