"""The environment variables that a dbt project reads: which they are, how they are recorded, and what dbt is shown."""

import json
import os
import re
from collections.abc import Iterable, Iterator

from tidegate.errors import Problem, TidegateError
from tidegate.project import dbt_side_effects
from tidegate.project.dbt.graph import Graph
from tidegate.project.project import DbtTarget
from tidegate.project.settings.settings_file import FILE_NAME
from tidegate.project.source_files import SourceFiles

# dbt allows these in profiles and packages only, so they shape no row.
DBT_SECRET = "DBT_ENV_SECRET"
HIDDEN = "*****"
_NAMED = re.compile(r"""\benv_var\s*\(\s*(?:var\s*=\s*)?\\*['"]+([^'"\\]+)\\*['"]+\s*[,)]""")
_CALL = re.compile(r"\benv_var\s*\(")
_IN_PYTHON = re.compile(r"\b(environ|getenv)\b")
_INSTEAD = {
    "TARGET": "Set `dbt_target` in tidegate.yaml.",
    "PROFILE": "Set `profile` in dbt_project.yml.",
    **dict.fromkeys(("WARN_ERROR", "WARN_ERROR_OPTIONS"), "Set it under `flags` in dbt_project.yml."),
}
# The variables of the flags that change dbt's rows or verdicts.
_FLAG = re.compile(
    rf"DBT_(?:ENGINE_)?({'|'.join(_INSTEAD)}|FULL_REFRESH|EMPTY|SAMPLE|DEFER|EVENT_TIME_\w+|(?:EXCLUDE_)?RESOURCE_TYPES)"
)
_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|token|credential|private|apikey|webhook"
    r"|(?<![a-z])(key|salt|pepper|pass|pwd|auth|dsn)(?![a-z])",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s]*@|(password|pwd|token|secret|key|sig|signature)\s*=|PRIVATE KEY", re.IGNORECASE)
# What a project does after its rows are built, or says about its queries.
_SHAPES_NO_ROW = re.compile(r"^(query-comment|on-run-end)\s*:.*?(?=^\w|\Z)", re.MULTILINE | re.DOTALL)


def named_in(sources: SourceFiles) -> set[str]:
    """Return those that any file names. Parsing misses the ones that are read only while a model runs."""
    texts = (text for name, text in sources.dbt.items() if name.endswith((".sql", ".yml", ".yaml", ".md")))
    return _named(text.decode(errors="replace") for text in texts if b"env_var" in text)


def _named(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _NAMED.findall(text)}


def shaping_rows(graph: Graph) -> set[str]:
    """Return those that a model or a test can reach. The others, such as a job's id, may change every run."""
    macros = graph.manifest["macros"].values()
    built_in = {m["name"].rpartition("__")[2] for m in macros if not dbt_side_effects.is_users(m["package_name"])}
    texts = [
        _SHAPES_NO_ROW.sub("", text.decode(errors="replace"))
        for name, text in graph.sources.dbt.items()
        if name.rpartition("/")[2] == "dbt_project.yml"
    ]
    # dbt calls these without any model naming them.
    texts += [
        code
        for name, code in graph.macros.items()
        if name.startswith(("materialization_", "get_incremental_", "test_")) or name.rpartition("__")[2] in built_in
    ]
    for node in graph.of_type("model", "snapshot", "seed", "test", "operation"):
        if "on-run-end" not in node["tags"]:
            texts += [node.get("raw_code") or "", json.dumps([node["config"], node.get("test_metadata")])]
    return _named([dbt_side_effects.with_macros("\n".join(texts), graph.macros)])


def computed_names(graph: Graph, node: str) -> Iterator[Problem]:
    code = graph.code(node)
    if len(_CALL.findall(code)) > len(_NAMED.findall(code)):
        message = (
            f"{graph.name(node)} works out the name of an environment variable. "
            "A variable counts as unset unless a file names it or dbt reads it while parsing."
        )
        yield graph.place(graph.nodes[node]).problem(message, "Write the name out: env_var('NAME').", warning=True)
    if graph.nodes[node].get("language") == "python" and (found := _IN_PYTHON.search(graph.nodes[node]["raw_code"])):
        message = f"{graph.name(node)} reads the environment itself, which is not recorded, so a rebuild can differ."
        remedy = "Put env_var() in the model's `config` in a YAML file, and read that with dbt.config.get()."
        yield graph.sources.place(graph.file(graph.nodes[node]), found[0]).problem(message, remedy, warning=True)


def ignored_flags(target: DbtTarget) -> Iterator[Problem]:
    """Name those of this process's variables that make the user's own `dbt build` differ."""
    same = {"TARGET": target.name, "PROFILE": target.profile}
    for name, value in sorted(os.environ.items()):
        flag = _FLAG.fullmatch(name)
        if flag and value != same.get(flag[1]) and value.lower() not in ("", "0", "false", "no", "off"):
            remedy = _INSTEAD.get(flag[1], "Tidegate builds and tests as dbt does without it.")
            yield Problem(FILE_NAME, 1, f"{name} is set, which changes dbt's runs and not Tidegate's.", remedy, True)


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def record(names: Iterable[str]) -> tuple[tuple[str, str | None], ...]:
    """Return those that are set, as `DbtTarget.environment`."""
    values = {name: os.environ[name] for name in sorted(names) if name in os.environ}
    return tuple(
        (name, None if is_secret(name, value) else value)
        for name, value in values.items()
        if not name.startswith(DBT_SECRET)
    )


def shown_to_dbt(target: DbtTarget) -> dict[str, str]:
    """Return what `env_var()` finds: the recorded values, where there is a record, and today's secrets."""
    if target.environment is None:
        return dict(os.environ)
    shown = {name: value for name, value in os.environ.items() if name.startswith(DBT_SECRET)}
    for name, value in target.environment:
        if value is None and name not in os.environ:
            raise TidegateError(
                f"The recorded dbt project reads the environment variable {name}, which is not set. "
                "Its value was not recorded, because it looks like a secret. Set it, and try again."
            )
        shown[name] = os.environ[name] if value is None else value
    return shown


def without_secrets(text: str, target: DbtTarget) -> str:
    for name, recorded in target.environment or ():
        if recorded is None and (value := os.environ.get(name, "").strip()):
            text = re.sub(rf"(?<![0-9A-Za-z]){re.escape(value)}(?![0-9A-Za-z])", HIDDEN, text)
    return text
