"""The operations that concern a front end itself, and so have their handlers here."""

from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import PORT
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right

_DAGSTER, _WEB = "tidegate.frontends.dagster.handlers", "tidegate.frontends.web.handlers"
_CONSOLE = "tidegate.frontends.console.handlers"


@operation("ui", f"{_CONSOLE}:ui", Effect.WRITES, "--port 3001", in_dagster=False, section="Setting up")
class Ui(Input):
    """Open Dagster on loopback, with the schedule and the sensors running, and the console beside it."""

    port: Annotated[int, Interval(ge=1, le=65535), Option()] = 3000


@operation("serve", f"{_CONSOLE}:serve", Effect.WRITES, "--port 3100", in_dagster=False, section="Setting up")
class Serve(Input):
    """Serve the console for on-call and consumers, and the HTTP API, until stopped with Ctrl-C."""

    port: Annotated[int | None, PORT, Option("Default: `console.port`, which is 3100. 0 picks a free one.")] = None
    host: Annotated[str, Option("Any but loopback needs OIDC or a token.")] = "127.0.0.1"


@operation("worker", f"{_DAGSTER}:worker", Effect.WRITES, "--name east-1", in_dagster=False, section="Setting up")
class Worker(Input):
    """Work for Dagster's runs and for long builds, until it is stopped. It needs `workers` in the settings."""

    name: Annotated[str | None, Option("As runs report it. Default: the machine's name.")] = None
    slots: Annotated[int, Interval(ge=1), Option("How many runs or chunks it takes at once.")] = 1


@operation(
    "doctor",
    "tidegate.frontends.doctor:doctor",
    Effect.READS,
    "--test-alert payments",
    section="Setting up",
    needs=Right.RESPOND,
    is_long=True,
)
class Doctor(Input):
    """Find out whether the store is whole, and whether a failure would be noticed and told."""

    test_alert: Annotated[
        str | None, Option("Only send a test alert there. It can wake people.", "TEAM|ROUTE|all", needs=Right.RESPOND)
    ] = None


# In Dagster, the site is an asset.
@operation("site", f"{_WEB}:site", Effect.WRITES, "--to public --role analysts", in_dagster=False, section="Learning")
class WriteSite(Input):
    """Write the catalog, dashboards and incident pages as a static site."""

    to: Annotated[Path | None, Option("Default: `site.folder`, which is site.", "FOLDER")] = None
    role: Annotated[str | None, Option("Show only what this role may read. Or set TIDEGATE_ROLE.")] = None


@operation("scores", f"{_WEB}:scores", Effect.READS, "daily_sales", section="Learning")
class Scores(Input):
    """Score each table's quality from 0 to 100, in six dimensions and as one composite."""

    table: Annotated[str | None, Argument("Only this table, with its trend.", "[TABLE]")] = None


@operation("metrics", f"{_WEB}:metrics", Effect.READS, "--serve --port 9464", in_dagster=False, section="Learning")
class Metrics(Input):
    """Give metrics in Prometheus format: printed, in a file, or over HTTP."""

    to: Annotated[Path | None, Option("Write them there, for a textfile collector.", "FILE")] = None
    serve: Annotated[bool, Option("Answer scrapes until stopped with Ctrl-C.")] = False
    host: Annotated[str, Option("With --serve. There is no login.")] = "127.0.0.1"
    port: Annotated[int, PORT, Option("With --serve. 0 picks a free one.")] = 9464
