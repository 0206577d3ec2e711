"""The club's data, and a search for traces that shares no code with erasure."""

import gzip
import io
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from hashlib import md5

import duckdb

from tidegate import sql
from tidegate.storage.ledger import file_references

MEMBERS = """member_id,email,name,born,town,newsletter
M00001,Ann.Lee@example.com,Ann Lee-Orr,1990-02-03,Ely,true
M00002,jo.ann.lee@example.com,Jo,1985-07-01,Rye,false
M00003,cy@example.com,Jo,2001-11-30,Ely,true
"""
VISITS = {
    1: "visit,guest,paid,note\nV1,M00001,10,\nV2,M00002,5,came with M00001\n",
    2: 'visit,guest,paid,note\nV3,M00001,20,"call Ann Lee-Orr, or ann.lee@example.com"\nV4,M00003,7,\n',
    3: "visit,guest,paid,note\nV5,M00001,ask ann.lee@example.com,\nV6,M00003,1,\n",
}
_ADDRESSES = ("Ann.Lee@example.com", "ann1990@example.org")
ANN = ("M00001", *_ADDRESSES, "Ann Lee-Orr", *(md5(each.encode()).hexdigest() for each in _ADDRESSES))


def traces(identifiers, *folders):
    """Return the files in which any of them stands, raw or decoded."""
    wanted = [each.lower().encode(encoding) for each in identifiers for encoding in ("utf-8", "utf-16-le")]
    files = [path for folder in folders for path in (folder, *folder.rglob("*")) if path.is_file()]
    # Raw bytes first: opening a database folds its log into it.
    raw = {path: path.read_bytes() for path in files}
    return sorted(
        path
        for path, content in raw.items()
        # Jo's address ends in Ann's.
        if any(each in part.lower().replace(b"jo.ann.lee@", b"") for part in _decoded(path, content) for each in wanted)
    )


def _decoded(path, content):
    if not content.startswith(b"PAR1") and content[8:12] != b"DUCK":
        yield content
    if content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from map(archive.read, archive.namelist())
    elif content.startswith(b"PAR1"):
        with duckdb.connect() as database:
            yield repr(database.execute(f"from {sql.read_parquet([path])}").fetchall()).encode()
            statistics = f"select stats_min_value, stats_max_value from parquet_metadata({sql.path_to_read(path)})"
            yield repr(database.execute(statistics).fetchall()).encode()
    elif content[8:12] == b"DUCK":
        yield content.replace(b"jo.ann.l", b"")
        with duckdb.connect(path, read_only=True) as database:
            for names in database.execute("select schema_name, table_name from duckdb_tables()").fetchall():
                yield repr(database.execute(f"from {sql.name(*names)}").fetchall()).encode()
    elif content.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(path)) as database:
            for (table,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
                for cell in (cell for row in database.execute(f"select * from {sql.name(table)}") for cell in row):
                    yield str(cell).encode()
                    with suppress(TypeError, zlib.error):
                        yield zlib.decompress(cell)


def assert_no_orphans(project):
    """It fails if a feature keeps a stored file's name outside the ledger, or in another form than its key."""
    context = project.context()
    with context.ledger.read() as tx:
        names = file_references.named(tx, context.store)
    files = (
        path.relative_to(context.store.root).as_posix()
        for path in context.store.root.glob("[!.]*/**/*")
        if path.is_file()
    )
    assert set(map(file_references.stem, files)) == names


def ours(project):
    """All that Tidegate keeps or writes."""
    return project.root / ".tidegate", project.root / "exports", project.root / "published.duckdb"


def erase(club, person="M00001"):
    return club.cli("privacy", "erase", "members", person, "--reason", "asked by ann.lee@example.com", "--json")


def open_incident(club):
    arguments = ("--product", "member_visits", "--class", "wrong-value", "--from", "2026-05-01", "--to", "2026-05-01")
    return club.json("incident", "open", *arguments, "--title", "M00001 was charged twice")["id"]
