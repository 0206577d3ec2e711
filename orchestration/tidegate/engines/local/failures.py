"""DuckDB's errors, as an engine's."""

from collections.abc import Iterator
from contextlib import contextmanager

from tidegate.engines.errors import BadData, BadQuery, EngineError, FileError, Interrupted, OutOfMemory


@contextmanager
def translated() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        kinds: dict[type[EngineError], tuple[type[Exception], ...]] = {
            BadData: (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.OutOfRangeException),
            BadQuery: (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException),
            FileError: (duckdb.IOException, duckdb.SerializationException),
            OutOfMemory: (duckdb.OutOfMemoryException,),
            Interrupted: (duckdb.InterruptException,),
        }
        kind = next((kind for kind, theirs in kinds.items() if isinstance(error, theirs)), EngineError)
        # After the cause it quotes the statement.
        raise kind(str(error).split("\n\nLINE ")[0]) from error
