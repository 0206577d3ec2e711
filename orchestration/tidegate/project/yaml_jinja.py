"""Works out the Jinja in a value of profiles.yml or dbt_project.yml, where it is needed before dbt runs."""

import os
from dataclasses import dataclass

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from tidegate.project.documents import YamlNode
from tidegate.project.settings.settings_file import Settings


@dataclass(frozen=True)
class Renderer:
    variables: set[str]
    settings: Settings

    def __call__(self, node: YamlNode) -> str:
        environment = SandboxedEnvironment(undefined=StrictUndefined)
        environment.filters.update(dict.fromkeys(("as_number", "as_bool", "as_text", "as_native"), str))
        try:
            return environment.from_string(node.text).render(env_var=self._env_var, var=self.settings.dbt_vars.get)
        except TemplateError as error:
            raise node.error(f"This value cannot be worked out: {error}.", "Correct it.") from None

    def _env_var(self, name: str, default: str | None = None) -> str:
        self.variables.add(name)
        if (value := os.environ.get(name, default)) is None:
            raise TemplateError(f"the environment variable {name} is not set")
        return value
