"""Retention, erasure and the audit log."""

import typer

from tidegate.cli import audit_log


def add_to(app: typer.Typer) -> None:
    app.add_typer(audit_log.build_app(), name="audit", rich_help_panel="Governing")
