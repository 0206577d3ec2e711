"""Retention, erasure and the audit log."""

import typer


def add_to(app: typer.Typer) -> None:
    pass
