"""The `spark` settings."""

from typing import Annotated

from pydantic import Field, field_validator

from tidegate.project.documents import Section, matching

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
_MASTER = r"local(\[.+\])?|yarn|(spark|k8s)://\S+"
_OWN_SETTINGS = {"spark.master": "Use `spark.master`", "spark.sql.warehouse.dir": "Use `spark.folder`"}


class SparkSettings(Section):
    master: Annotated[str, matching(_MASTER, "Write local[*], spark://HOST:7077, yarn or k8s://URL")] = "local[*]"
    # A folder that the executors see under the same path. Default: `state`.
    folder: str | None = None
    # How long to wait for a first executor.
    wait_seconds: float = Field(default=300, gt=0, le=10**6)
    conf: dict[str, str | bool | int | float] = {}

    @field_validator("conf")
    @classmethod
    def _leaves_results_alone(cls, conf: dict[str, object]) -> dict[str, object]:
        for name in conf:
            if name in FIXED_CONF or name in _OWN_SETTINGS:
                raise ValueError(f"Tidegate sets {name} itself. {_OWN_SETTINGS.get(name, 'Remove it')}")
        return conf
