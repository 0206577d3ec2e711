"""Promise 9. After each step of a random history, every surface is held to the rows that readers really have."""

import hashlib
import os
from datetime import UTC, datetime, timedelta
from random import Random

import dagster as dg
import pytest

from tests.faults.oracle import surfaces
from tests.faults.oracle.steps import Steps
from tests.faults.oracle.truth import Truth
from tests.frontends.dagster.pages import Pages
from tidegate import clock
from tidegate.frontends.dagster.factory import catalog_of
from tidegate.frontends.dagster.sync.evidence import read_evidence
from tidegate.frontends.dagster.sync.view import view_of
from tidegate.frontends.dagster.sync.writer import sync
from tidegate.pipeline.status.reader import read_status
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import open_context

HISTORIES, STEPS = {"quick": 2, "long": 84}, {"quick": 40, "long": 60}


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


def pytest_generate_tests(metafunc):
    metafunc.parametrize("history", range(HISTORIES[metafunc.config.getoption("--faults")]))


def test_every_surface_says_what_is_so(history, market_template, tmp_path, monkeypatch, request, tally, seed):
    now, random = datetime(2026, 5, 5, 7, tzinfo=UTC), Random(f"{seed}/{history}")
    monkeypatch.setenv(clock.VARIABLE, now.isoformat())
    market = market_template.copied_to(tmp_path, siblings_wait=history % 2 == 0)
    truth = Truth(market, siblings_wait=history % 2 == 0)
    for path in market.root.glob("landing/**/*.csv"):
        truth.landed[hashlib.sha256(path.read_bytes()).hexdigest()] = int(path.read_text().split()[1].split(",")[0])
    truth.look()
    steps, pages = Steps(truth, random), None
    # An event takes long to store, so most histories look only at what Dagster is to be told.
    if history % 7 == 0:
        pages = Pages(market, request.getfixturevalue("instance"))
        catalog = catalog_of(market.context())
    for position in range(STEPS[request.config.getoption("--faults")]):
        os.environ[clock.VARIABLE] = (now + timedelta(minutes=position + 1)).isoformat()
        entries, read = len(truth.entries), set(truth.ever_read)
        # The history is shown if the test fails.
        print(f"Step {position}: {steps.take()}")
        truth.look()
        if steps.has_run:
            truth.after_a_run()
            surfaces.check_consistency(truth)
            surfaces.check_alerts(truth)
        else:
            truth.published_alone |= truth.ever_read - read
        if number := steps.claims_removal:
            assert not any(surfaces.has_bad_rows(truth, number, each) for each in ("the warehouse", "totals_export"))
        surfaces.check_labels(truth)
        surfaces.check_timelines(truth, entries)
        context = open_context(find_project(market.root))
        surfaces.check_status(truth, context)
        surfaces.check_gate(truth, context, random)
        with context.ledger.read() as tx:
            status = read_status(tx, context)
            surfaces.check_site(truth, status)
            surfaces.check_dagster_view(truth, view_of(context.project, status, read_evidence(tx, status)))
        if pages:
            sync(context, catalog, pages.instance)
            surfaces.check_dagster_instance(truth, pages, catalog)
            tally("of those steps, also in a Dagster instance")
        tally("steps held to the oracle")
