"""The `spark` settings."""

import re

from pydantic import BaseModel, ConfigDict, Field, field_validator

# What results depend on. Tidegate sets these, so that they are the same on every cluster.
FIXED_CONF = {
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    # A value such as ${HOME} is text.
    "spark.sql.variable.substitute": "false",
    # A relation is replaced in the middle of a build, from another session.
    "spark.sql.filesourceTableRelationCacheSize": "0",
}
_OWN_SETTINGS = {"spark.master": "Use `spark.master`", "spark.sql.warehouse.dir": "Use `spark.folder`"}


class SparkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    master: str = "local[*]"
    # A folder that the executors see under the same path. Default: `state`.
    folder: str | None = None
    # How long to wait for a first executor.
    wait_seconds: float = Field(default=300, gt=0, le=10**6)
    conf: dict[str, str | bool | int | float] = {}

    @field_validator("master")
    @classmethod
    def _names_a_master(cls, master: str) -> str:
        if not re.fullmatch(r"local(\[.+\])?|yarn|(spark|k8s)://\S+", master):
            raise ValueError("Write local[*], spark://HOST:7077, yarn or k8s://URL")
        return master

    @field_validator("conf")
    @classmethod
    def _leaves_results_alone(cls, conf: dict[str, object]) -> dict[str, object]:
        for name in conf:
            if name in FIXED_CONF or name in _OWN_SETTINGS:
                raise ValueError(f"Tidegate sets {name} itself. {_OWN_SETTINGS.get(name, 'Remove it')}")
        return conf
