"""The `environments` of `tidegate.yaml`: each a set of overrides for the other settings."""

from collections.abc import Collection

from tidegate.errors import suggest
from tidegate.project.documents import Problems, YamlNode

VARIABLE = "TIDEGATE_ENV"
_KEY = "environments"
# Left empty, these mappings have a meaning of their own.
_MAY_BE_UNSET = ("workers", "smtp", "escalate_after", "tables")


def chosen(document: YamlNode, name: str | None, settings: Collection[str]) -> YamlNode:
    """Return the document as the environment sees it. Of the others, only the settings' names are checked."""
    environments, problems = document[_KEY], Problems()
    for node in (environments, *environments):
        if node and not isinstance(node.value, dict):
            raise node.error("This is no set of environments.", "Write `NAME: {SETTING: VALUE}` under `environments`.")
    for environment in environments:
        for key, node in environment.children.items():
            if key not in settings:
                problems.append(node.problem(f"{key} is no setting.", suggest(str(key), settings)))
    problems.raise_errors()
    if name and name not in environments:
        remedy = f"{suggest(name, map(str, environments.children))} Unset {VARIABLE} for the default."
        raise environments.error(f"There is no environment {name}.", remedy)
    if not isinstance(document.value, dict):
        return document
    default = _mapping(document, {key: node for key, node in document.children.items() if key != _KEY})
    return _merged(default, environments[name]) if name and environments[name] else default


def _merged(base: YamlNode, override: YamlNode) -> YamlNode:
    """Mappings are merged key by key. Anything else, a list included, is replaced."""
    if not (isinstance(base.value, dict) and isinstance(override.value, dict)):
        return override
    given = {
        key: _merged(base[key], node)
        for key, node in override.children.items()
        # A key with nothing under it has nothing to merge.
        if node or node.text or key in _MAY_BE_UNSET or not isinstance(base[key].value, dict)
    }
    return _mapping(base, {**base.children, **given})


def _mapping(place: YamlNode, children: dict[str | int, YamlNode]) -> YamlNode:
    return YamlNode(place.file, place.line, {key: node.value for key, node in children.items()}, children=children)
