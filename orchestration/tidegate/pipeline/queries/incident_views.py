"""The views of incidents and findings, in a scratch database."""

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.storage.context import Context
from tidegate.storage.records import findings


def create_ops_views(context: Context, space: LocalWorkspace, named_in: str | None = None) -> None:
    """With `named_in`, a statement that names neither pays nothing for them."""
    names = (findings.INCIDENTS_VIEW, findings.FINDINGS_VIEW)
    if named_in is not None and not any(name in named_in.lower() for name in names):
        return
    with context.ledger.read() as tx:
        views = findings.views(tx)
    for name, view in views.items():
        target, columns = sql.name("main", name), (f"{sql.name(each)} {kind}" for each, kind in view.columns.items())
        space.run(f"create table {target} ({', '.join(columns)})")
        if view.rows:
            space.run_for_each(f"insert into {target} values ({', '.join('?' * len(view.columns))})", view.rows)
