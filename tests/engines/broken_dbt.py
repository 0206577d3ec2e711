"""Ways in which another version of dbt could differ. Each changes dbt itself, and none touches a canary."""

from dbt.adapters.base.relation import BaseRelation
from dbt.cli.main import dbtRunner
from dbt.events.types import NodeFinished
from dbt_common.events.base_types import msg_from_base_event


def with_callbacks(monkeypatch, deliver):
    """`deliver` takes all of a build's events so far, and returns those that reach the callback now."""
    start = dbtRunner.__init__

    def init(runner, manifest=None, callbacks=()):
        events = []

        def relay(event):
            events.append(event)
            for each in deliver(events):
                for callback in callbacks:
                    callback(each)

        start(runner, manifest, [relay])

    monkeypatch.setattr(dbtRunner, "__init__", init)


def never_calls_back(monkeypatch):
    with_callbacks(monkeypatch, lambda events: [])


def calls_back_late(monkeypatch):
    """All events come, and in order, but only once the nodes have run."""
    with_callbacks(monkeypatch, lambda events: events if events[-1].info.name == "FinishedRunningStats" else [])


def calls_back_early(monkeypatch):
    """A node is said to have succeeded as it starts."""

    def deliver(events):
        if events[-1].info.name != "NodeStart":
            return []
        node = {"unique_id": events[-1].data.node_info.unique_id}
        return [msg_from_base_event(NodeFinished(node_info=node, run_result={"status": "success"}))]

    with_callbacks(monkeypatch, deliver)


def parses_for_itself(monkeypatch):
    start = dbtRunner.__init__
    monkeypatch.setattr(dbtRunner, "__init__", lambda runner, manifest, callbacks: start(runner, None, callbacks))


def reads_sources_from(monkeypatch, name, place):
    """The adapter takes a source's location from somewhere that the edit of the manifest does not reach."""
    render = BaseRelation.render
    monkeypatch.setattr(BaseRelation, "render", lambda self: place if self.identifier == name else render(self))
