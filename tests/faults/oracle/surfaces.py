"""Holds everything that Tidegate says to the truth."""

from tests.faults.oracle.truth import BLOCKS_ON, DAYS, FEED_OF, SLOTS
from tests.harness import day
from tests.market.market import DAILY, FINE, HUGE, PRODUCTS, number_of
from tidegate.frontends.web.table_status import heading_of
from tidegate.operations.handlers.status import overview
from tidegate.pipeline.status.pull_gate import may_pull

LABELS = ("good", "provisional", "stale", "suspect", "withdrawn")


def check_labels(truth):
    for partition_id in SLOTS:
        rows, label = truth.rows.get(partition_id, set()), truth.labels.get(partition_id)
        if rows:
            assert label in truth.fair_labels(partition_id, rows), (
                f"{partition_id} has the files {rows}, and the label {label}"
            )
        else:
            assert label in (None, "stale", "withdrawn"), f"{partition_id} has no rows, and the label {label}"
            own = {each for each in truth.quarantined(partition_id) if truth.day_of(each) == partition_id[1]}
            assert label or not (own or partition_id in truth.blocking().values()), (
                f"{partition_id} is stopped, and has no label"
            )
    assert {name for name, _ in truth.labels} == set(PRODUCTS), "Every table has a label."


def check_consistency(truth):
    """What follows a run."""
    blocking = truth.blocking()
    if truth.siblings_wait:
        out = blocking.keys() & set().union(*truth.rows.values()) - truth.published_alone
        assert not out, f"Siblings were published from the files {out}, on which another product failed."
    if truth.holds or any(each["state"] == "waiting" for each in truth.done["restatements"]):
        return
    for partition_id, due in truth.stopped.items():
        near = truth.read_by(("all_time", 0), truth.having(state="accepted"))
        huge = any(abs(truth.day_of(each) - partition_id[1]) <= 1 for each in truth.of_amount(near, HUGE))
        is_fine = (
            due
            and due == truth.of_amount(due, FINE)
            and not truth.quarantined(partition_id)
            and not (partition_id[1] and huge)
        )
        assert not is_fine or partition_id[0] == "two_days", (
            f"Nothing is wrong with {partition_id}, and it was not published."
        )


def check_status(truth, context):
    output = overview(context, None)
    said = output.value
    parts = {(p["name"], number_of(each["partition"])): each for p in said["products"] for each in p["partitions"]}
    assert {partition_id: each["label"] for partition_id, each in parts.items() if each["label"]} == truth.labels
    assert {partition_id: each["rows"] for partition_id, each in parts.items() if each["rows"]} == {
        partition_id: len(rows) for partition_id, rows in truth.rows.items()
    }
    assert all(each["held"] == truth.is_held(name) for (name, _), each in parts.items())
    for partition_id in truth.blocking().values():
        assert parts[partition_id]["state"] in ("blocked", "waiting", "due"), partition_id
    copies = {each["name"]: each["state"] for each in said["copies"]}
    assert copies["the warehouse"] == "current"
    truth.export_state = copies["totals_export"]
    _check_export(truth, truth.export_state)
    totals = {partition_id: rows for partition_id, rows in truth.rows.items() if partition_id[0] == "totals"}
    assert copies["own_sheet"] != "current" or truth.own_sheet == totals
    assert said["open_incidents"] == truth.open
    if not (truth.open or truth.holds or set(truth.labels.values()) != {"good"}):
        landed = (
            partition_id
            for partition_id in SLOTS
            if partition_id[0] != "two_days" or truth.due(("totals", partition_id[1]))
        )
        behind = truth.export != totals or any(
            truth.due(partition_id) != truth.rows.get(partition_id, set()) for partition_id in landed
        )
        assert not (behind and "Nothing needs attention" in "\n".join(output.lines))


def _check_export(truth, state):
    on_hold = any(each["subject"] == "totals_export" for each in truth.holds)
    assert state != ("current" if on_hold else "held"), f"The export is said to be {state}. On hold: {on_hold}."
    if state not in ("current", "held"):
        assert truth.share_was_down or state in ("gap", "unreadable"), f"The export is said to be {state}."
        return
    for partition_id in (partition_id for partition_id in SLOTS if partition_id[0] == "totals"):
        rows, label, published = (
            truth.export.get(partition_id, set()),
            truth.export_labels.get(partition_id),
            truth.rows.get(partition_id, set()),
        )
        where = f"The export is {state}. {partition_id} has the files {rows} there, and the label {label}"
        if rows and truth.is_doubted(partition_id, rows, surely=True):
            assert label == "suspect", where
        elif rows and rows == published:
            assert label == truth.labels[partition_id], where
        elif rows or label:
            assert label != "good" and (published or not rows), where
        # Only rows that broke a warning rule are kept from a copy that is up to date.
        assert state == "held" or rows == published or published != truth.of_amount(published, FINE), where


def check_gate(truth, context, random):
    name = random.choice(PRODUCTS)
    number = random.choice(DAYS) if name in DAILY and random.random() < 0.6 else None
    answer = may_pull(context, name, context.project.calendar.between(*[number and day(number)] * 2))
    own = {
        partition_id[1]: label
        for partition_id, label in truth.labels.items()
        if partition_id[0] == name and number in (None, partition_id[1])
    }
    # Without a range, it passes over an earlier day that was never published.
    released = [each for each, label in own.items() if (name, each) in truth.rows or label == "withdrawn"]
    labels = {label for each, label in own.items() if each in released or each > max(released, default=-1)}
    if truth.is_held(name) or not labels or labels - {"good", "provisional"}:
        assert not answer.open, f"The gate of {name} {number} is open, with the labels {labels}."
    elif labels == {"good"}:
        assert answer.open, answer.reasons
    elif any(
        rows & truth.blocking().keys()
        for partition_id, rows in truth.rows.items()
        if partition_id == (name, number or 0)
    ):
        assert not answer.open, f"The gate of {name} {number} is open, on rows that a sibling failed on."


def readers(truth):
    return {"the warehouse": truth.rows, "totals_export": truth.export, "own_sheet": truth.own_sheet}


def has_bad_rows(truth, number, reader, *, surely=True):
    held = readers(truth)[reader].items()
    return any(truth.called_bad(number, partition_id, rows, surely=surely) for partition_id, rows in held)


def check_claim(truth, number, reader, claim):
    """A notice, or a line of `incident show`, says what one reader has."""
    if claim["has"] in ("no bad rows", "correction"):
        assert not has_bad_rows(truth, number, reader), f"Incident {number} says that {reader} has {claim['has']}."
    elif claim["has"] == "bad rows" and reader != "own_sheet" and number in truth.declared:
        odd = any(truth.has_odd_files(partition_id, rows) for partition_id, rows in readers(truth)[reader].items())
        assert odd or has_bad_rows(truth, number, reader, surely=False), (
            f"Incident {number} says that {reader} has bad rows."
        )
    assert not claim.get("taken_at") or not has_bad_rows(truth, number, reader)


def check_timelines(truth, since):
    for number, incident in truth.incidents.items():
        names = ("detected_at", "contained_at", "corrected_at", "closed_at")
        times = [incident[name] for name in names if incident[name]]
        assert times == sorted(times), f"The times of incident {number} are out of order: {incident}"
        if incident["corrected_at"] and number in truth.open:
            assert not has_bad_rows(truth, number, "the warehouse"), f"Incident {number} is said to be corrected."
    last_notices = {
        (each["incident_id"], each["about"]): each for each in truth.entries[since:] if each["topic"] == "notice"
    }
    for (number, reader), notice in last_notices.items():
        check_claim(truth, number, reader, notice["facts"])
        assert notice["facts"]["moment"] not in ("correction", "removal") or not has_bad_rows(truth, number, reader)
    for entry in (each for each in truth.entries[since:] if each["topic"] == "closed"):
        _check_closure(truth, truth.incidents[entry["incident_id"]], entry["text"])


def _check_closure(truth, incident, text):
    number, subject = incident["id"], incident["subject"]
    days = range(number_of(incident["first"]), number_of(incident["last"]) + 1)
    for reader in readers(truth):
        assert not has_bad_rows(truth, number, reader), f"Incident {number} is closed, and {reader} has its bad rows."
    if number in truth.declared:
        return
    left = [
        partition_id
        for partition_id in truth.blocking().values()
        if partition_id[0] == subject and partition_id[1] in days
    ]
    assert not left, f"Incident {number} is closed, and {left} is still blocked."
    if "no reader had" in text and subject in BLOCKS_ON:
        stopped = truth.blocked_under.get(number, set())
        assert not stopped & truth.ever_read, f"Incident {number} says that nobody had the files {stopped}."
    if "Good data is published" in text:
        own = [(subject, each) for each in days if subject in FEED_OF and (subject, each) in truth.rows]
        assert all("good" in truth.fair_labels(partition_id, truth.rows[partition_id]) for partition_id in own)


def check_alerts(truth):
    """What follows a run: nothing is blocked or quarantined without an alert and an incident that stand."""
    for file, partition_id in truth.blocking().items():
        if partition_id[0] == "two_days" and truth.stopped.get(("totals", partition_id[1] - 1)) == set():
            continue
        assert any(not each["resolved_at"] and partition_id[0] in each["tables"] for each in truth.done["alerts"]), (
            partition_id
        )
        assert any(
            partition_id[0] in each["tables"] and each["state"] != "closed" for each in truth.incidents.values()
        ), partition_id
        for number in truth.open:
            if truth.incidents[number]["subject"] == partition_id[0]:
                truth.blocked_under.setdefault(number, set()).add(file)


def check_site(truth, status):
    for name in PRODUCTS:
        shown = heading_of(status, name)
        labels = {partition_id[1]: label for partition_id, label in truth.labels.items() if partition_id[0] == name}
        with_rows = {
            partition_id[1]: label
            for partition_id, label in truth.labels.items()
            if partition_id[0] == name and partition_id in truth.rows
        }
        assert with_rows.items() <= {number_of(key): cell.state for key, cell in shown.cells.items()}.items()
        assert shown.label == max(labels.values(), key=LABELS.index)
        under_an_incident = any(name in truth.incidents[number]["tables"] for number in truth.open)
        troubled = truth.is_held(name) or under_an_incident or set(labels.values()) - {"good", "provisional"}
        assert shown.held == truth.is_held(name)
        assert not troubled or not (shown.is_clear or shown.sentence.startswith(("Usable", "Everything")))
        for key, cell in shown.cells.items():
            assert cell.tone != "good" or (with_rows.get(number_of(key)) == "good" and not truth.is_held(name))
    for name in ("sales", "rates"):
        stopped = any(truth.files[each].feed == name for each in truth.having(state="quarantined"))
        assert not (stopped and heading_of(status, name).is_clear)


def _check_dagster(truth, colours, labels, checks):
    """They are by product and day, and by table and the check's name."""
    for partition_id in SLOTS:
        label, colour = truth.labels.get(partition_id), colours.get(partition_id)
        fit = label in ("good", "provisional") and not truth.is_held(partition_id[0])
        assert colour != "green" or fit, f"{partition_id} is green in Dagster, with the label {label}."
        assert colour == "red" or fit or not label, f"{partition_id} is {colour} in Dagster, with the label {label}."
        assert colour == "green" or not fit or truth.rows[partition_id] != truth.due(partition_id), (
            f"{partition_id} is {colour}, and fit."
        )
        assert not label or labels[partition_id] == label, (
            f"{partition_id} has the label {label}, and {labels[partition_id]} in Dagster."
        )
        assert fit or not label or not checks[partition_id[0], "gate"]
    for name in ("sales", "rates"):
        stopped = {truth.day_of(each) for each in truth.having(state="quarantined", feed=name)}
        assert all(colours[name, number] == "red" for number in stopped)
        assert bool(stopped) == (not all(passed for (table, _), passed in checks.items() if table == name))
    for name, _ in truth.blocking().values():
        assert not checks[name, "gate"]
    totals = {partition_id: rows for partition_id, rows in truth.rows.items() if partition_id[0] == "totals"}
    assert not checks.get(("own_sheet", "matches_published")) or truth.own_sheet == totals
    differs = [
        rows
        for partition_id in {*totals, *truth.export}
        if (rows := totals.get(partition_id, set())) != truth.export.get(partition_id)
    ]
    if checks.get(("totals_export", "matches_published")):
        assert all(rows != truth.of_amount(rows, FINE) for rows in differs)
    else:
        assert truth.export_state != "current"


def check_dagster_view(truth, view):
    """What Dagster is to be told."""
    cells = {(name, number_of(key)): cell for name, own in view.tables.items() for key, cell in own.items()}
    checks = {(name, check): each.passed for name, own in view.checks.items() for check, each in own.items()}
    checks |= {(name, "matches_published"): each.passed for name, each in view.copy_checks.items()}
    colours = {partition_id: "green" if cell.sound else "red" for partition_id, cell in cells.items()}
    _check_dagster(truth, colours, {partition_id: cell.note["label"] for partition_id, cell in cells.items()}, checks)


def check_dagster_instance(truth, pages, catalog):
    """What its pages would show."""
    colours, checks = {}, {}
    for name, key in catalog.tables.items():
        own = pages.days(key) if name in (*DAILY, "sales") else {0: pages.colour(key)}
        colours |= {(name, number): colour for number, colour in own.items()}
    labels = {
        partition_id: pages.facts(catalog.tables[partition_id[0]], partition_id[1])["label"]
        for partition_id in truth.labels
    }
    names = {key: name for name, key in (catalog.tables | catalog.copies).items()}
    for key in catalog.check_keys:
        if (state := pages.check(key.asset_key, key.name)) in ("succeeded", "failed"):
            checks[names[key.asset_key], key.name] = state == "succeeded"
    _check_dagster(truth, colours, labels, checks)
