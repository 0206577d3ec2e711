"""The parts that are installed only on request."""

from importlib.util import find_spec

from tidegate.errors import TidegateError

_MODULES = {
    "postgres": "psycopg",
    "arrow": "pyarrow",
    "s3": "s3fs",
    "celery": "dagster_celery",
    "spark": "pyspark",
    "iceberg": "pyiceberg",
}


def require(extra: str, purpose: str) -> None:
    if find_spec(_MODULES[extra]) is None:
        raise TidegateError(f'{purpose} needs the `{extra}` extra. Install it with: pip install "tidegate[{extra}]"')
