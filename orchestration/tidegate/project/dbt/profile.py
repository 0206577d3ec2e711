"""What Tidegate takes from the user's dbt profile: the names and the settings that their SQL can see."""

import json
import re
from dataclasses import dataclass, field
from pathlib import PurePath

from tidegate.errors import suggest
from tidegate.project import documents
from tidegate.project.dbt.connections import is_for_sources
from tidegate.project.dbt.graph import Graph
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.project import DbtTarget
from tidegate.project.settings.settings_file import Settings
from tidegate.project.source_files import SourceFiles
from tidegate.project.yaml_jinja import Renderer

# A target is kept in the ledger, so it holds no credential. The rest would take a build out of its scratch folder.
_NOT_TAKEN_OVER = re.compile(
    r"(s3|azure|gcs|http|motherduck)_.*|.*(secret|token|password|key_id|_directory|_directories|_path|_paths|extensions)"
    r"|access_mode|enable_external_access|lock_configuration|custom_user_agent|.*storage_version|default_block_size",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Profile:
    target: DbtTarget
    # Where each database really is, by its name in lower case. Only `init` opens them, and only to read.
    databases: dict[str, str] = field(default_factory=dict, repr=False)
    # The chosen target as it is written, with its credentials.
    output: YamlNode = field(default=YamlNode("profiles.yml", 1), repr=False)

    @property
    def timezone(self) -> str | None:
        return next((value for name, value in self.target.settings if name.lower() == "timezone"), None)


def database_name(path: str) -> str:
    return PurePath(path.removeprefix("md:")).name.lstrip(".").partition(".")[0].partition("?")[0]


def read_profile(sources: SourceFiles, settings: Settings, variables: set[str], problems: Problems) -> Profile:
    """Read the chosen target, and add the environment variables that it uses to `variables`."""
    render = Renderer(variables, settings)
    config = documents.parse(sources.dbt["dbt_project.yml"], sources.shown("dbt_project.yml"))
    name = render(config["profile"]) or "tidegate"
    given = json.dumps(settings.dbt_vars, sort_keys=True)
    if sources.profiles is None:
        return Profile(DbtTarget(name, settings.dbt_target or DbtTarget.name, vars=given))
    profiles = documents.parse(sources.profiles, sources.profiles_file)
    if name not in profiles:
        raise profiles.error(f"The profile {name} is not here.", suggest(name, map(str, profiles.children)))
    outputs, target = profiles[name]["outputs"], settings.dbt_target or render(profiles[name]["target"]) or "default"
    if target not in outputs:
        raise outputs.error(f"The profile has no output {target}.", suggest(target, map(str, outputs.children)))
    output = outputs[target]
    if render(output["type"]) != "duckdb":
        remedy = "Name a dbt-duckdb target: with `dbt_target` in tidegate.yaml, or with `init --target`."
        raise output["type"].error(f"The target {target} is not of type duckdb.", remedy)
    plugins = [plugin for plugin in output["plugins"] if output["module_paths"] and not plugin["config"]]
    left = [("`motherduck_token`", output["motherduck_token"])] if "motherduck_token" in output else []
    for key, kind in (("secrets", "type"), ("filesystems", "fs"), ("plugins", "module")):
        unused = (each for each in output[key] if each not in plugins and not is_for_sources(key, each))
        left += [(f"{key[:-1]} {each[kind].text}", each) for each in unused]
    for flag in (flag for flag in ("warn_error", "warn_error_options") if flag in profiles["config"]):
        message, remedy = f"The profile's `{flag}` is not applied to builds.", "Move it to `flags` in dbt_project.yml."
        problems.append(profiles["config"][flag].problem(message, remedy, warning=True))
    for what, node in left:
        remedy = "Check that no model relies on it."
        problems.append(node.problem(f"The profile's {what} is not applied to builds.", remedy, warning=True))
    path = render(output["path"])
    database = render(output["database"]) or database_name(path)
    if not re.fullmatch(r"\w[\w -]*", database) or database in ("memory", "main", "temp", "system"):
        database = DbtTarget.database
    taken = {
        str(key): render(node)
        for key, node in {**output["config_options"].children, **output["settings"].children}.items()
        if not _NOT_TAKEN_OVER.fullmatch(str(key)) and "DBT_ENV_SECRET" not in node.text
    }
    chosen = DbtTarget(
        profile=name,
        name=target,
        database=database,
        schema=render(output["schema"]) or "main",
        settings=tuple(sorted(taken.items())),
        extensions=tuple(render(each["name"] or each) for each in output["extensions"]),
        plugins=tuple(plugin["module"].text for plugin in plugins),
        module_paths=tuple(each.text for each in output["module_paths"]),
        vars=given,
    )
    attached = _attached(output, Renderer(set(), settings))
    return Profile(chosen, {database.lower(): path or ":memory:", **attached}, output)


def hooked_databases(graph: Graph) -> dict[str, str]:
    """Return the databases that hooks attach, as `Profile.databases`."""
    attach = r"""\battach\s+(?:database\s+)?(?:if\s+not\s+exists\s+)?'([^'{]+)'(?:\s+as\s+"?(\w+))?"""
    code = "\n".join(graph.code(node["unique_id"]) for node in graph.of_type("operation"))
    return {(alias or database_name(path)).lower(): path for path, alias in re.findall(attach, code, re.IGNORECASE)}


def _attached(output: YamlNode, render: Renderer) -> dict[str, str]:
    found = {}
    for each in output["attach"]:
        # A build needs none of them, so a variable that only they use need not be set.
        with Problems():
            path = render(each["path"])
            found[(render(each["alias"]) or database_name(path)).lower()] = path
    return found
