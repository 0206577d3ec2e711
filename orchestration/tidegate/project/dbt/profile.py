"""What Tidegate takes from the user's dbt profile: the names that their SQL can see. It never opens their database."""

import os
import re
from pathlib import PurePath

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from tidegate.errors import suggest
from tidegate.project import documents
from tidegate.project.documents import Node, Problems
from tidegate.project.project import DbtTarget
from tidegate.project.sources import Sources

_UNDERSTOOD = ("type", "path", "database", "schema", "threads", "keep_open")


def read_target(sources: Sources, variables: set[str], problems: Problems) -> DbtTarget:
    """Read the profile's default target, and add the environment variables that it uses to `variables`."""

    def env_var(name: str, default: str | None = None) -> str:
        variables.add(name)
        if (value := os.environ.get(name, default)) is None:
            raise TemplateError(f"the environment variable {name} is not set")
        return value

    def rendered(node: Node, default: str) -> str:
        try:
            return (
                SandboxedEnvironment(undefined=StrictUndefined).from_string(node.text).render(env_var=env_var)
                or default
            )
        except TemplateError as error:
            raise node.error(f"This value cannot be worked out: {error}.", "Correct it.") from None

    config = documents.parse(sources.dbt["dbt_project.yml"], sources.shown("dbt_project.yml"))
    name = rendered(config["profile"], "tidegate")
    if sources.profiles is None:
        return DbtTarget(name)
    profiles = documents.parse(sources.profiles, sources.shown("profiles.yml"))
    if name not in profiles:
        raise profiles.error(f"The profile {name} is not here.", suggest(name, map(str, profiles.children)))
    outputs, target = profiles[name]["outputs"], rendered(profiles[name]["target"], "default")
    if target not in outputs:
        raise outputs.error(f"The profile has no output {target}.", suggest(target, map(str, outputs.children)))
    output = outputs[target]
    if rendered(output["type"], "") != "duckdb":
        raise output["type"].error(
            f"The target {target} is not of type duckdb.", "Make a dbt-duckdb target the default."
        )
    for key, node in output.children.items():
        if key not in _UNDERSTOOD:
            remedy = "Check that no model relies on it."
            problems.append(node.problem(f"The profile's `{key}` is not applied to builds.", remedy, warning=True))
    stem = PurePath(rendered(output["path"], "")).stem
    database = rendered(output["database"], stem)
    usable = re.fullmatch(r"[\w-]+", database) and database not in ("memory", "main", "temp", "system")
    return DbtTarget(name, target, database if usable else DbtTarget.database, rendered(output["schema"], "main"))
