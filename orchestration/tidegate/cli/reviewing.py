"""Postmortems and reviews."""

import typer


def add_to(app: typer.Typer) -> None:
    pass
