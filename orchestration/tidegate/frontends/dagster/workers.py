"""A Celery worker. It executes the runs that Dagster launches, and helps other runs with their chunks."""

import gc
import os
import socket
from importlib import import_module

from tidegate import scratch
from tidegate.errors import TidegateError
from tidegate.frontends.dagster.instance import instance_folder
from tidegate.operations.runs.workers import HELP, QUEUE, celery_options
from tidegate.project.settings.settings_file import PROJECT_VARIABLE, ProjectPaths, find_project
from tidegate.storage import leases
from tidegate.storage.context import open_context, open_store
from tidegate.storage.recovery import pairing


def serve(home: ProjectPaths, name: str | None, slots: int) -> int:
    """Work until a signal ends it, and return the exit status."""
    if home.settings.workers is None:
        raise TidegateError(
            "tidegate.yaml has no `workers`. Add that setting, or choose an environment that has it with TIDEGATE_ENV."
        )
    options, name = celery_options(home.settings.workers), name or socket.gethostname()
    from celery.signals import task_postrun

    # The app that dagster-celery's manual starts workers on. It has the tasks that execute runs.
    from dagster_celery.app import app

    # So that wrong settings show now, and not in the first run.
    pairing.checked(home, open_store(home)).close()
    own = {"DAGSTER_HOME": str(instance_folder(home)), PROJECT_VARIABLE: str(home.root), "TIDEGATE_WORKER": name}
    os.environ.update(own, DAGSTER_DISABLE_TELEMETRY="1")
    os.chdir(home.root)
    app.conf.update(
        broker_url=options["broker"],
        result_backend=options["backend"],
        # Its own give up on a broker within a second.
        broker_transport_options={},
        # A busy worker leaves the next message to an idle one.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        # Dagster captures the real streams.
        worker_redirect_stdouts=False,
        # dbt keeps some memory from each invocation.
        worker_max_tasks_per_child=100,
        broker_connection_max_retries=None,
    )
    app.task(name=HELP, ignore_result=True)(_help)
    # A task's links to cached files go with its objects, and an idle worker would never collect those.
    task_postrun.connect(lambda **_: gc.collect(), weak=False)
    worker = app.Worker(
        hostname=f"{name}@{socket.gethostname()}",
        concurrency=slots,
        queues=[QUEUE],
        loglevel="INFO",
        quiet=True,
        without_mingle=True,
        without_gossip=True,
    )
    # Once, before the slots are forked. Otherwise the first chunk would wait seconds for it.
    import_module("dbt.cli.main")
    gc.freeze()
    worker.start()
    return int(worker.exitcode or 0)


def _help(assignment: str) -> int:
    from tidegate.pipeline.build.chunks import help_with

    context = open_context(find_project())
    scratch.remove_abandoned()
    with leases.building(context):
        return help_with(context, assignment)
