"""Makes the command line's runs show in Dagster. Importing Dagster takes seconds, so it waits until it is needed."""

from typing import TYPE_CHECKING

from tidegate.operations.operation import Input

if TYPE_CHECKING:
    from tidegate.operations.runs.report import RunReport
    from tidegate.project.partitions import Period
    from tidegate.storage.context import Context


class DagsterRuns:
    def launch(self, context: "Context", given: Input, period: "Period | None") -> "RunReport":
        context.progress("Starting Dagster")
        from tidegate.frontends.dagster.launching import launch

        return launch(context, given, period)

    def catch_up(self, context: "Context") -> list[str]:
        """Bring the instance level with the ledger, and return a line if that fails. The command's own work stands."""
        from tidegate.frontends.dagster.sync.stamp import is_level

        try:
            if not is_level(context):
                context.progress("Bringing Dagster up to date")
                from tidegate.frontends.dagster.launching import launch_sync

                launch_sync(context)
        except Exception as error:
            # The instance can be the user's own, on any storage, with any driver's errors.
            return [f"Dagster's pages are out of date. {error}"]
        return []
