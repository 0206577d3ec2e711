"""Publishing a restatement, and closing a period."""

import typer


def add_to(app: typer.Typer) -> None:
    pass
