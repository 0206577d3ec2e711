import json
import re
import shutil
from pathlib import Path

import duckdb
import pytest
import typer
from sqlalchemy import select

from tests.harness import Shop, day, shared, tidegate
from tidegate import spool
from tidegate.frontends.cli.commands import build_app
from tidegate.operations.formatting import jsonable
from tidegate.storage.ledger.schema.governance import audit_log


def commands(group=None, words=()):
    for name, command in (group or typer.main.get_command(build_app())).commands.items():
        yield from commands(command, (*words, name)) if hasattr(command, "commands") else [((*words, name), command)]


def test_every_command_has_json_an_example_and_a_place_in_the_manual():
    pages = (Path(__file__).parents[3] / "docs").rglob("*.md")
    manual = "".join(page.read_text() for page in pages if page.name != "commands.md")
    for words, command in commands():
        assert any("--json" in parameter.opts for parameter in command.params), words
        assert f"Example: tidegate {' '.join(words)}" in command.help
        assert f"tidegate {' '.join(words)}" in manual or f"`{' '.join(words)}" in manual, words


def test_the_minimal_project_behaves_as_its_readme_says(tmp_path):
    project = Shop(shutil.copytree(shared("minimal"), tmp_path / "minimal", copy_function=shutil.copyfile))
    for folder in (project.root, *filter(Path.is_dir, project.root.rglob("*"))):
        folder.chmod(0o755)
    ran = project.cli("run")
    assert ran.status == 1
    assert 'sales 2026-03-02 is quarantined: status has 1 value outside the contract, "voided" (line 3' in ran.out
    table = [line.strip("| ").split(" | ") for line in project.read("README.md").splitlines() if line.startswith("| ")]
    assert project.json("query", "select * from daily_sales") == [
        dict(zip(table[0], row, strict=True)) for row in table[1:]
    ]
    assert [line.split(",") for line in project.read("exports/daily_sales.csv").splitlines()] == table
    assert not (project.root / "sheets").exists()


@pytest.mark.parametrize(
    "statement",
    [
        "delete from takings",
        "select 1; drop view takings",
        "copy takings to 'out.csv'",
        "set enable_external_access = true",
        "from read_text('{root}/tidegate.yaml')",
        "from '{root}/.tidegate/store/batches/*/*.parquet'",
        "from receipts",
    ],
)
def test_a_query_reads_only_what_is_published(shop, statement, tmp_path):
    (tmp_path / "plain").symlink_to(shop.root)
    ran = shop.cli("query", statement.format(root=tmp_path / "plain"), "--json")
    assert (ran.status, list(ran.json)) == (2, ["error"])


def test_query_values_in_json(shop):
    statement = "select day, total, null as no, 'nan'::double as odd, [1.50] as list, 1 a, 2 a from takings limit 1"
    expected = {"day": day(1), "total": "15.00", "no": None, "odd": "nan", "list": ["1.50"], "a": 1, "a_1": 2}
    assert shop.json("query", statement) == [expected]
    assert "The latest is 1" in shop.cli("query", "from takings", "--release", 2).err


@pytest.mark.parametrize("count", [0, 1, 1000, 2001])
def test_a_query_through_a_file_prints_what_it_would_from_memory(shop, monkeypatch, count):
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    values = "range n, repeat('界', range // 1000) || e'\\n]' as wide, if(range > 1500, 1.50, null) late"
    nested = "{'at': [timestamptz '2026-05-01 10:00Z']} s, uuid '00000000-0000-0000-0000-000000000001' u, 'x'::blob b"
    statement = f"select {values}, {nested} from range({count})"
    with duckdb.connect() as db:
        names = [column[0] for column in db.execute(f"set TimeZone = 'UTC'; {statement}").description]
        rows = [dict(zip(names, row, strict=True)) for row in db.fetchall()]
    assert shop.cli("query", statement, "--json").out == json.dumps(jsonable(rows), indent=2) + "\n"
    lines = shop.cli("query", f"select {values} from range({count})").out.splitlines()
    assert len(lines) == count + 2
    if count == 2001:
        assert lines[:2] == ["   n  wide     late", "   0  \\n]"]
        assert lines[-2:] == ["2000  界界\\n]  1.50", "(2,001 rows)"]


def test_a_query_that_fails_late_prints_no_row_and_is_logged_as_tried(shop):
    ran = shop.cli("query", "select if(range < 200000, repeat('x', 99), error('late')) from range(200001)", "--json")
    assert (ran.status, list(ran.json), "late" in ran.err) == (2, ["error"], True)
    with shop.context().ledger.read() as tx:
        assert tx.scalars(select(audit_log.c.action).order_by(audit_log.c.id)).all()[-1] == "tried a query"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["hold", "takngs", "--reason", "x"], "Did you mean takings?"),
        (["hold", "takings"], "--reason"),
        (["hold", "takings", "--reason", " "], "The reason is empty"),
        (["run", "--from", "1 May"], "Write it like 2026-03-01"),
        (["run", "--to", "2025-01-01"], "before the project's start"),
        (["backfill", "takings"], "Say what to rebuild"),
        (["backfill", "receipts", "--outdated"], "a feed, not a product"),
        (["quarantine", "show", 10**30], "There is no batch"),
        (["status", "takings", "2030-01-01"], "Nothing is known"),
    ],
)
def test_bad_usage_exits_2_with_a_remedy(shop, arguments, says):
    ran = shop.cli(*arguments, "--json")
    assert (ran.status, says in ran.json["error"], says in ran.err) == (2, True, True)


def test_users_text_stays_text(shop):
    reason = "[red]it's'; drop table holds; --\x1b[2J"
    shop.cli("hold", "takings", "--reason", reason)
    assert shop.json("status")["holds"][0]["reason"] == reason
    for command in ("status", "history"):
        assert "[red]it's'; drop table holds; --\\x1b[2J" in shop.cli(command).out


def test_a_backfill_plan_changes_nothing(shop):
    shop.land(2, 22)
    planned = shop.json("backfill", "takings", "--from", day(2), "--to", day(2), "--plan")
    assert planned["files"] == [f"landing/receipts/{day(2)}.csv"]
    assert [f"{each['product']} {each['partition'][-1]}" for each in planned["rebuild"]] == [
        "takings 2",
        "two_day_takings 2",
        "two_day_takings 3",
    ]
    assert len(shop.json("quarantine", "list", "--all")) == 4


def test_containing_and_looking_load_neither_dagster_nor_dbt(shop):
    code = """import sys
from tidegate.frontends.cli.main import execute
assert [execute(["hold", "takings", "--reason", "x"]), execute(["status"]), execute(["history"])] == [0, 0, 0]
print("loaded", sorted({"dagster", "dbt", "alembic", "duckdb", "jinja2"} & sys.modules.keys()))"""
    assert shop.start(code=code).communicate()[0].endswith("loaded []\n")


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        (
            "hold takings --reason x",
            "engines.local.workspace|quality.(rules|classification).*|pipeline.(gate|labels).*",
        ),
        ("status", "engines.(workspace|queries|readers).*|pipeline.release.publication|quality.lineage.emitting"),
        ("check contracts/receipts.odcs.yaml landing/receipts/2026-05-01.csv", "storage.context|pipeline.*"),
    ],
)
def test_a_quick_command_loads_only_the_parts_that_it_uses(shop, command, unneeded):
    code = f"""import sys
from tidegate.frontends.cli.main import execute
assert execute({command.split()}) == 0
print(*sys.modules, file=sys.stderr)"""
    loaded = shop.start(code=code).communicate()[1].split()
    assert "tidegate.operations.execution" in loaded
    never = "engines.(dbt|spark).*|project.dbt.(parsing|private_api)|incidents.*|operations.definitions.incidents"
    assert [name for name in loaded if re.fullmatch(f"tidegate.({never}|{unneeded})|sqlglot|rich.console", name)] == []


def test_help_is_no_error():
    ran = tidegate("--help")
    assert (ran.status, "quarantine" in ran.out) == (0, True)
