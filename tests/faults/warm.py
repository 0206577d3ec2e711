"""Imported once by the server that commands are forked from. Nothing here may start a thread."""

import gc

import dbt.adapters.duckdb.impl
import dbt.cli.main
import dbt.task.build  # noqa: F401

import tidegate.frontends.cli.commands  # noqa: F401

gc.set_threshold(400_000)
gc.freeze()
