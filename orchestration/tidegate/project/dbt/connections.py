"""How the dbt profile reaches PostgreSQL and S3. It is read when a source is, and none of it is ever stored."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tidegate.project.dbt.variables import DBT_SECRET, is_secret
from tidegate.project.documents import YamlNode

# In a contract, `dbt://NAME` is the database that the profile knows by that name.
SCHEME = "dbt://"
_POSTGRES_TYPES = ("postgres", "postgres_scanner")
_POSTGRES_PLUGINS = ("postgres", "dbt.adapters.duckdb.plugins.postgres")
_NOT_FOR_THE_SERVER = ("type", "name", "provider", "scope", "persistent")
_LIBPQ_NAMES = {"database": "dbname", "username": "user", "hostname": "host"}
_S3_SETTINGS = {"key_id": "access_key_id", "secret": "secret_access_key"}
_S3_KEYS = ("key_id", "secret", "session_token", "region", "endpoint", "url_style", "use_ssl")


def is_for_sources(key: str, entry: YamlNode) -> bool:
    """Whether an entry of the profile's `secrets`, `filesystems` or `plugins` is one that `Connections` reads."""
    if key == "plugins":
        return entry["module"].text in _POSTGRES_PLUGINS
    return entry["type" if key == "secrets" else "fs"].text.lower() in ("s3", "postgres")


def hidden_values(options: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the credentials among a connection's options, and what dbt itself never prints. The longest is first."""
    found = {value for name, value in os.environ.items() if name.startswith(DBT_SECRET)}
    for name, value in options.items():
        if isinstance(value, dict):
            found.update(hidden_values(value))
        elif isinstance(value, str) and is_secret(name, ""):
            found.add(value)
    return tuple(sorted(filter(None, map(str.strip, found)), key=len, reverse=True))


@dataclass(frozen=True)
class PostgresConnection:
    # A URL, or libpq's `key=value` form. What it says outranks the secret.
    dsn: str = field(repr=False)
    secret: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Connections:
    # The profile's chosen target.
    output: YamlNode = field(repr=False)
    render: Callable[[YamlNode], str]

    def postgres(self, alias: str) -> PostgresConnection | None:
        """Return None unless the profile attaches a PostgreSQL database under that name."""
        for name, dsn, secret in self._attached_postgres():
            if name.lower() == alias.lower():
                return PostgresConnection(re.sub(r"^postgres:(?!//)", "", self.render(dsn)), self._login(secret))
        return None

    def _attached_postgres(self) -> Iterator[tuple[str, YamlNode, YamlNode]]:
        for each in self.output["attach"]:
            kind = self.render(each["type"] or each["options"]["type"]).lower()
            if kind in _POSTGRES_TYPES or (not kind and each["path"].text.startswith(("postgres:", "postgresql:"))):
                name = self.render(each["alias"]) or self.render(each["path"]).partition("?")[0].rpartition("/")[2]
                yield name, each["path"], each["secret"] or each["options"]["secret"]
        for config in (each["config"] for each in self.output["plugins"] if is_for_sources("plugins", each)):
            yield self.render(config["duckdb_alias"]) or "postgres_db", config["dsn"], config["secret"]

    def _login(self, named: YamlNode) -> dict[str, str]:
        # dbt-duckdb gives each secret a name, so DuckDB's default applies only where it is spelled out.
        wanted = self.render(named).lower() or "__default_postgres"
        for number, secret in enumerate(self.output["secrets"], 1):
            if (self.render(secret["name"]) or f"_dbt_secret_{number}").lower() == wanted:
                given = {str(key).lower(): node for key, node in secret.children.items() if node}
                return {
                    _LIBPQ_NAMES.get(k, k): self.render(v) for k, v in given.items() if k not in _NOT_FOR_THE_SERVER
                }
        if named:
            raise named.error(f"The profile has no secret {wanted}.", "Add it under `secrets`.")
        return {}

    def s3(self, url: str) -> dict[str, Any]:
        """Return s3fs's options for what dbt would read a URL with."""
        for each in self.output["filesystems"]:
            if each["fs"].text == "s3":
                return {str(key): self._value(node) for key, node in each.children.items() if key != "fs"}
        settings = {str(key).lower(): node for key, node in self.output["settings"].children.items()}
        nodes = {key: node for key in _S3_KEYS if (node := settings.get(f"s3_{_S3_SETTINGS.get(key, key)}"))}
        nodes |= {str(key).lower(): node for key, node in self._s3_secret(url).children.items() if node}
        given = {key: self.render(node) for key, node in nodes.items()}
        endpoint = given.get("endpoint")
        if endpoint and "://" not in endpoint:
            endpoint = f"{'http' if given.get('use_ssl', '').lower() in ('false', '0') else 'https'}://{endpoint}"
        looks_further = (
            given.get("provider", "").lower() == "credential_chain" or self.output["use_credential_provider"]
        )
        options = {
            "key": given.get("key_id"),
            "secret": given.get("secret"),
            "token": given.get("session_token"),
            "profile": given.get("profile"),
            "endpoint_url": endpoint,
            "client_kwargs": given.get("region") and {"region_name": given["region"]},
            "config_kwargs": given.get("url_style") == "path" and {"s3": {"addressing_style": "path"}},
            # Without keys DuckDB signs nothing, which is how it reads a public bucket.
            "anon": not (given.get("key_id") or looks_further or os.environ.get("AWS_ACCESS_KEY_ID")),
        }
        return {key: value for key, value in options.items() if value}

    def _s3_secret(self, url: str) -> YamlNode:
        """As in DuckDB, the one with the longest scope that fits."""
        fitting = [
            (len(scope), secret)
            for secret in self.output["secrets"]
            if secret["type"].text.lower() == "s3"
            for scope in [self.render(each) for each in secret["scope"].one_or_many()] or ["s3://"]
            if url.startswith(scope)
        ]
        return max(fitting, key=lambda each: each[0])[1] if fitting else YamlNode(self.output.file, self.output.line)

    def _value(self, node: YamlNode) -> Any:
        if isinstance(node.value, dict):
            return {key: self._value(child) for key, child in node.children.items()}
        if not isinstance(node.value, str):
            return node.value
        text = self.render(node)
        return text.lower() == "true" if text.lower() in ("true", "false") else text
