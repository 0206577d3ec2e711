"""All that Tidegate uses of dbt, dbt-duckdb and dbt-spark beyond `dbtRunner` and its results.

An untested version stops nothing by itself: `engines/dbt/canaries.py` judges every build by what it did.
"""

import json
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from operator import attrgetter
from pathlib import Path
from typing import Any

from tidegate import sql
from tidegate.errors import TidegateError
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.features.build_steps import TAG, Step
from tidegate.project.dbt.features.hooks import Hooks
from tidegate.project.dbt.features.microbatch import Batch
from tidegate.project.dbt.graph import seeds_behind

_TESTED = {"dbt-core": "1.11", "dbt-duckdb": "1.12", "dbt-spark": "1.11"}
_SETTINGS = (
    "dbt.contracts.project.Project",
    "dbt.contracts.project.ProjectFlags",
    "dbt.adapters.contracts.connection.Credentials",
)
# What would put a model's rows anywhere but in the scratch folder, or needs a table format that Spark lacks.
_NOT_ON_SPARK = ("location_root", "file_format", "options", "tblproperties", "partition_by", "clustered_by", "buckets")


@cache
def untested() -> dict[str, str]:
    """Return the installed version of each package that is not of the tested series."""
    found = {}
    for package, series in _TESTED.items():
        with suppress(PackageNotFoundError):
            if not version(package).startswith(f"{series}."):
                found[package] = version(package)
    return found


def remedy() -> str:
    if not untested():
        return "Run again. If it happens again, uninstall whatever patches or extends dbt, and reinstall dbt."
    installed = " and ".join(f"{package} {number}" for package, number in untested().items())
    wanted = " ".join(f"'{package}=={_TESTED[package]}.*'" for package in untested())
    return f"Tidegate is not tested with {installed}. Run: pip install {wanted}"


@contextmanager
def _or_explain() -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        raise TidegateError(f"dbt is not as Tidegate expects ({error!r}), so nothing was built.\n{remedy()}") from error


class _Watched(dict[str, str]):
    def __init__(self, values: Mapping[str, str], asked: set[str]) -> None:
        super().__init__(values)
        self._asked = asked

    def __contains__(self, name: object) -> bool:
        self._asked.add(str(name))
        return super().__contains__(name)


@contextmanager
def env_var_reads(values: Mapping[str, str], asked: set[str]) -> Iterator[None]:
    """Meanwhile, `env_var()` finds only `values`. The names that parsing asks for are added to `asked`."""
    from unittest.mock import patch

    with ExitStack() as patches:
        with _or_explain():
            patches.enter_context(patch("dbt.cli.requires.get_env", lambda: _Watched(values, asked)))
            from dbt.env_vars import KNOWN_ENGINE_ENV_VARS
        yield
    # dbt itself asks for each of its own.
    asked -= {name for known in KNOWN_ENGINE_ENV_VARS for name in (known.name, known.old_name)}


@contextmanager
def settings_taken_as_valid() -> Iterator[None]:
    """dbt takes half a second to make the schemas of the project's file and the profile, which parsing has checked."""
    from unittest.mock import patch

    with ExitStack() as patches:
        with suppress(AttributeError, ImportError):
            for settings in () if untested() else _SETTINGS:
                patches.enter_context(patch(f"{settings}.json_schema", dict))
        yield


@_or_explain()
def forget_deprecations() -> None:
    """dbt counts them for the whole process, so under `warn_error` one that was corrected would go on failing."""
    from dbt.deprecations import reset_deprecations

    reset_deprecations()  # type: ignore[no-untyped-call]


def save_manifest(manifest: Any, file: Path) -> None:
    """Keep it in the form of dbt's `partial_parse.msgpack`. Without the file, dbt parses again for each build."""
    if "dbt-core" not in untested():
        from dbt.parser.manifest import extended_mashumaro_encoder

        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as work:
            Path(work, file.name).write_bytes(manifest.to_msgpack(extended_mashumaro_encoder))
            Path(work, file.name).replace(file)


def load_manifest(file: Path, code: Path) -> Any:
    """Return the saved manifest of the project that is now in `code`, or None."""
    if "dbt-core" in untested() or not file.exists():
        return None
    from dbt.contracts.graph.manifest import Manifest
    from dbt.parser.manifest import extended_mashumuro_decoder

    manifest: Any = Manifest.from_msgpack(file.read_bytes(), decoder=extended_mashumuro_decoder)
    # A seed remembers where its package was when it was parsed, and the copy has moved since.
    for node in manifest.nodes.values():
        if node.resource_type == "seed":
            node.root_path = str(code / node.root_path.rpartition(code.name)[2].lstrip("/\\"))
    manifest.build_flat_graph()
    return manifest


@_or_explain()
def adapt(
    manifest: Any,
    hooks: Hooks,
    step: Step,
    as_tables: Collection[str],
    times: Mapping[str, datetime],
    *,
    only_warn: bool = False,
    spark: bool = False,
) -> None:
    """Change a manifest so that dbt builds inside the scratch database alone. The user's files stay as they are."""
    # A tag selects exactly; dbt's names and paths also match whatever lies below them.
    for name in step.nodes:
        node = manifest.expect(name)
        (node.config if name in manifest.unit_tests else node).tags.append(TAG)
    _drop_foreign_keys(manifest, hooks.manifest)
    for source in manifest.sources.values():
        _read_from_database(source)
    seeds = [vars(node) for node in manifest.nodes.values() if node.resource_type == "seed"]
    behind = seeds_behind(map(vars, manifest.sources.values()), seeds)
    for node in manifest.nodes.values():
        if node.resource_type != "seed":
            node.depends_on.nodes = [behind.get(parent, parent) for parent in node.depends_on.nodes]
        if node.config.materialized == "external" or (
            node.unique_id in as_tables and node.config.materialized == "view"
        ):
            node.config.materialized = "table"
        if only_warn and node.resource_type == "test":
            node.config.severity = "warn"
        if spark:
            _as_plain_table(node.config, node.unique_id in times)
        if node.config.materialized == "incremental":
            # Whatever DBT_FULL_REFRESH says: a table that is there already is history.
            node.config.full_refresh = False
        _keep_hooks_inside(node, hooks, step.operations)
    if times and not spark:
        fixed = {node: f"timestamptz {sql.text(at.isoformat())}" for node, at in times.items()}
        manifest.macros["macro.dbt_duckdb.duckdb__snapshot_get_time"].macro_sql = stopped_clock("duckdb", fixed)
    manifest.build_flat_graph()


def stopped_clock(adapter: str, instants: Mapping[str, str]) -> str:
    """Return the macro that gives each snapshot its time. `instants` are in the adapter's SQL, by node."""
    return (
        f"{{% macro {adapter}__snapshot_get_time() -%}}"
        f"({{{{ {json.dumps(instants)}.get(model.unique_id, 'now()') }}}})::timestamp"
        "{%- endmacro %}"
    )


@_or_explain()
def add_macros(manifest: Any, code: str) -> None:
    """Make them dbt-spark's own, in place of any of the same name."""
    template = manifest.macros["macro.dbt_spark.materialization_snapshot_spark"]
    for found in re.finditer(r"\{% (macro|materialization) (\w+).*?\{%-? end\1 %}", code, re.DOTALL):
        macro, name = deepcopy(template), found[2] if found[1] == "macro" else f"materialization_{found[2]}_spark"
        macro.name, macro.unique_id, macro.macro_sql = name, f"macro.dbt_spark.{name}", found[0]
        manifest.macros[macro.unique_id] = macro
    manifest._macros_by_name = manifest._macros_by_package = None


def _read_from_database(source: Any) -> None:
    """dbt-duckdb would otherwise read the landed files themselves, quarantined ones included."""
    for settings in (source.meta, source.source_meta, source.config.meta, source.config.extra):
        for key in ("external_location", "plugin"):
            (settings or {}).pop(key, None)


def _as_plain_table(config: Any, is_history: bool) -> None:
    if config.materialized == "incremental" and not is_history:
        config.materialized = "table"
    # Spark has no transactions, and dbt-spark would skip the hooks that are to run outside one.
    for hooks, is_before in ((getattr(config, "pre_hook", []), True), (getattr(config, "post_hook", []), False)):
        hooks.sort(key=attrgetter("transaction"), reverse=not is_before)
        for hook in hooks:
            hook.transaction = True
    for key in _NOT_ON_SPARK:
        config.extra.pop(key, None)


def _keep_hooks_inside(node: Any, hooks: Hooks, operations: Collection[str]) -> None:
    name = node.unique_id
    if node.resource_type == "operation" and (name not in operations or hooks.why_not_run(name, node.raw_code)):
        node.raw_code = ""
    for own in (getattr(node.config, "pre_hook", []), getattr(node.config, "post_hook", [])):
        own[:] = [hook for hook in own if not hooks.why_not_run(name, hook.sql)]


def _drop_foreign_keys(manifest: Any, document: Mapping[str, Any]) -> None:
    """Only those that a test stands for."""
    keys = [each for each in map(constraints.about, document["nodes"].values()) if each]
    for key in sorted(keys, key=lambda key: -key["position"]):
        if key["kind"] == constraints.FOREIGN_KEY:
            model = manifest.nodes[key["model"]]
            del (model.columns[key["column"]] if key["column"] else model).constraints[key["position"]]


@_or_explain()
def all_batches(model: Any, until: datetime) -> list[Batch]:
    """Return those of a microbatch model's first build."""
    from dbt.materializations.incremental.microbatch import MicrobatchBuilder

    builder: Any = MicrobatchBuilder(model, False, None, None, until.astimezone(UTC))
    return list(builder.build_batches(builder.build_start_time(None), builder.build_end_time()))


@_or_explain()
def run_only(model: Any, batches: list[Batch]) -> None:
    """This is how `dbt retry` names the batches to run."""
    from dbt.artifacts.schemas.batch_results import BatchResults

    model.previous_batch_results = BatchResults(failed=batches)


@_or_explain()
def compiled_batch(model: Any, start: datetime, target_folder: Path) -> str:
    """dbt compiles each batch on a copy of the model, so its SQL is only in a file."""
    from dbt.materializations.incremental.microbatch import MicrobatchBuilder

    suffix = MicrobatchBuilder.format_batch_start(start, model.config.batch_size)
    return Path(model.get_target_write_path(str(target_folder), "compiled", suffix)).read_text(encoding="utf-8")


def interrupt_duckdb() -> None:
    """End the statements that dbt is running. If this fails, the watchdog goes on to its blunter means."""
    from dbt.adapters.factory import FACTORY

    for connection in list(FACTORY.adapters["duckdb"].connections.thread_connections.values()):
        if connection.state == "open":
            connection.handle.cursor().interrupt()


@contextmanager
def spark_statements_to(run: Callable[[str], tuple[Any, list[Any]]], literal: Callable[[Any], str]) -> Iterator[None]:
    """Meanwhile, `run` gives the frame and the rows of each statement, or raises `TidegateError`.

    dbt-spark would switch ANSI mode off, so that overflows wrap, and write a seed's values into SQL unquoted.
    """
    from unittest.mock import patch

    statements = []

    def execute(cursor: Any, statement: str, *values: str) -> None:
        statements.append(statement)
        try:
            cursor._df, cursor._rows = run(statement % values if values else statement)
        except TidegateError as error:
            raise DbtRuntimeError(str(error)) from None

    with ExitStack() as patches:
        with _or_explain():
            from dbt.adapters.spark.session import Cursor, SessionConnectionWrapper
            from dbt_common.exceptions import DbtRuntimeError

            patches.enter_context(patch.object(Cursor, "execute", execute))
            patches.enter_context(patch.object(SessionConnectionWrapper, "_fix_binding", staticmethod(literal)))
        yield
    if not statements:
        raise TidegateError(f"dbt did not use Tidegate's Spark session. Nothing from it is published.\n{remedy()}")
