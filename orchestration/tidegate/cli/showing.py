"""The site and metrics."""

import typer


def add_to(app: typer.Typer) -> None:
    pass
