"""What an adapter's fixtures lack: sources in files, and data that moves away from the drafted contracts."""

from tests.comparison.cases import (
    FIXED_BY_CONTRACT,
    NEVER_RUN,
    Case,
    Named,
    append,
    edit,
    project,
    remove,
    sql,
    together,
    write,
)
from tests.comparison.comparing import PROJECT
from tests.harness import day

HEADER = "id,day,shop,amount\n"
SALES = "{{ source('till', 'sales') }}"


def in_files(location, **more):
    source = f"sources: [{{name: till, tables: [{{name: sales, meta: {{external_location: '{location}'}}}}]}}]"
    return {
        "models/sources.yml": source,
        "models/lines.sql": f"{{{{ config(materialized='table') }}}} select * from {SALES}",
        "models/daily.sql": "select day, sum(amount) as total from {{ ref('lines') }} group by 1",
        **{f"models/{name}.sql": text for name, text in more.items()},
    }


def rows_of(number):
    return "".join(f"{number}0{n},{day(number)},{'ab'[n % 2]},{n + 1}\n" for n in range(6))


def lands(*numbers):
    return write({f"landing/{day(number)}.csv": HEADER + rows_of(number) for number in numbers})


def dated(**more):
    return together(project(in_files("landing/*.csv", **more)), lands(2, 3, 4, 5))


ONE_FILE = project(in_files("sales.csv") | {"sales.csv": HEADER + "".join(map(rows_of, range(1, 6)))})
NEW_DAYS = f"""{{{{ config(materialized='incremental') }}}} select * from {SALES}
{{% if is_incremental() %}} where day > (select max(day) from {{{{ this }}}}) {{% endif %}}"""
FRESHNESS = "config: {loaded_at_field: day, freshness: {error_after: {count: 1, period: day}}}, meta:"
RUNNING = "select day, sum(total) over (order by day) as so_far from {{ ref('daily') }}"
TYPES = """{{ config(materialized='table') }}
select n, n::utinyint as tiny, n::hugeint * 10::hugeint ** 0 as mixed, (1::hugeint << 100) + n as huge, n / 3 as third,
    (n / 3)::float as short, 'nan'::double as nan, '-inf'::double as low, -0.0::double as zero, 1.50 * n as money,
    to_days(n::int) + interval 1 month as span, [n, null] as list, {'a': n, 'b': ['x"y']} as struct,
    map {n: 'v'} as map,
    '\\xFF\\x00'::blob as bytes, md5(n::text)::uuid as id, 'b'::enum('b', 'a') as code, '101'::bit as bits,
    'infinity'::date as never, time '01:02:03.456' as at_time, timetz '01:02:03+02' as at_zone,
    timestamptz '2020-01-01 00:00:00+05' as moment, '' as empty, ' x ' as padded, '{"a":  1}'::json as document
from {{ ref('numbers') }}"""
EDGE_VALUES = {
    "nanoseconds": "'2020-01-01 00:00:00.123456789'::timestamp_ns",
    "json_null": "'null'::json",
    "untyped": "null",
    "widest": "170141183460469231731687303715884105727::hugeint",
    "hashed": "md5_number('a' || n)",
}
EDGES = {f"models/{name}.sql": f"select n, {v} as v from {{{{ ref('numbers') }}}}" for name, v in EDGE_VALUES.items()}
EDGES["models/reader.sql"] = "select v - 1 as less from {{ ref('widest') }}"
SWITCHED_OFF = {
    "models/off.sql": "{{ config(enabled=false) }} select 1 as n",
    "tests/same.sql": "from {{ ref('kept') }} except from {{ ref('off') }}",
}
OWN_UNIQUE = {
    "macros/unique.sql": "{% test unique(model, column_name) %} "
    "select {{ column_name }} from {{ model }} group by 1 having count(*) > 2 {% endtest %}",
    "models/tests.yml": "models: [{name: kept, columns: [{name: n, data_tests: [unique]}]}]",
}
THRESHOLDS = """
models:
  - name: kept
    columns:
      - name: n
        data_tests:
          - unique: {config: {warn_if: '> 0', error_if: '> 1'}}
          - accepted_values: {arguments: {values: [1]}, config: {severity: warn}}
      - name: word
        data_tests:
          - accepted_values: {arguments: {values: ["it''s", "a"]}}
          - not_null: {config: {where: n < 3}}
"""
NUMBERS = {"seeds/numbers.csv": "n\n1\n2\n"}
KEPT = {"models/kept.sql": "{{ config(materialized='table') }} select * from {{ ref('numbers') }}"}
UNREAD = "sources: [{name: raw, schema: main, tables: [{name: spare, columns: [{name: n, data_tests: [unique]}]}]}]"

CASES = [
    Case(
        "dated-files",
        [dated(running=RUNNING), lands(6), edit(f"landing/{day(3)}.csv", "a,1\n", "a,7\n")],
        in_sample=True,
    ),
    Case(
        "dated-files-missing-day",
        [dated(), lands(7)],
        named=[Named("blocked", PROJECT, "waits until all of that has arrived", since=1, cause="lines")],
    ),
    Case(
        "dated-files-incremental",
        [dated(new_days=NEW_DAYS), lands(6), append(f"landing/{day(3)}.csv", f"399,{day(3)},a,1")],
        named=[Named("rows", "new_days", "Built afresh from all inputs", since=2)],
    ),
    Case(
        "dated-files-late-row",
        [dated(), together(lands(6), append(f"landing/{day(6)}.csv", f"699,{day(2)},a,1"))],
        named=[Named("rows", "lines daily", "misses a row that lands outside", since=1)],
    ),
    Case(
        "dated-files-model-changes",
        [dated(), edit("models/daily.sql", "sum(amount)", "sum(amount + 1)")],
        named=[Named("rows", "daily", "until a backfill", since=1)],
    ),
    Case(
        "dated-files-new-test",
        [dated(), write({"tests/small.sql": "from {{ ref('lines') }} where amount > 5"})],
        {1},
        [Named("passed", "small", "until a backfill", since=1, cause="lines")],
    ),
    Case(
        "stale-source",
        [together(ONE_FILE, edit("models/sources.yml", "meta:", FRESHNESS)), append("sales.csv", f"900,{day(9)},a,1")],
        named=[Named("blocked", "lines daily", "older than its `freshness`", cause="sales")],
    ),
    Case(
        "dated-files-not-read",
        [dated(), together(lands(1), write({"landing/extra.csv": HEADER + rows_of(4)}))],
        named=[Named("rows", "lines daily", "A file is not read", since=1, cause="sales")],
    ),
    Case(
        "dated-files-removed",
        [dated(), remove(f"landing/{day(2)}.csv")],
        named=[Named("rows", "lines daily", "Deleting a file", since=1, cause="sales")],
    ),
    Case("guesses-only-warn", [ONE_FILE, append("sales.csv", f"100,{day(9)},elsewhere,", f"100,{day(9)},,900")]),
    Case(
        "source-gains-a-column",
        [ONE_FILE, write({"sales.csv": f"id,day,shop,amount,tip\n1,{day(1)},a,2,3\n"})],
        named=[Named("types", "lines", FIXED_BY_CONTRACT, since=1, cause="sales")],
    ),
    Case(
        "source-changes-a-type",
        [ONE_FILE, append("sales.csv", f"900,{day(9)},a,1.5")],
        named=[Named("blocked", "lines daily", FIXED_BY_CONTRACT, since=1, cause="sales")],
    ),
    Case(
        "model-changes-a-type",
        [
            project(NUMBERS | KEPT),
            edit("models/kept.sql", "*", "n::text as n"),
            edit("models/kept.sql", "n::text", "n / 4"),
        ],
        named=[
            Named("types", "kept", FIXED_BY_CONTRACT, since=1),
            Named("blocked", "kept", FIXED_BY_CONTRACT, since=2),
        ],
    ),
    Case(
        "seed-changes-a-type",
        [project(NUMBERS | KEPT), append("seeds/numbers.csv", "2.5")],
        named=[Named("blocked", "numbers kept", FIXED_BY_CONTRACT, since=1)],
    ),
    Case("types", [project(NUMBERS | {"models/typed.sql": TYPES}), append("seeds/numbers.csv", "3")]),
    Case(
        "types-at-their-edges",
        [project(NUMBERS | EDGES), append("seeds/numbers.csv", "3")],
        named=[Named("rows", "json_null", "JSON `null`"), Named("types", "untyped", FIXED_BY_CONTRACT)],
        in_sample=True,
    ),
    Case(
        "test-of-a-disabled-model",
        [project(NUMBERS | KEPT | SWITCHED_OFF), append("seeds/numbers.csv", "3")],
        in_sample=True,
    ),
    Case(
        "redefined-test",
        [project(NUMBERS | KEPT | OWN_UNIQUE), append("seeds/numbers.csv", "2"), append("seeds/numbers.csv", "2")],
        {2},
    ),
    Case(
        "test-thresholds",
        [
            project(KEPT | {"seeds/numbers.csv": "n,word\n1,a\n2,a\n", "models/tests.yml": THRESHOLDS}),
            append("seeds/numbers.csv", "1,it's", "3,"),
            append("seeds/numbers.csv", "2,a"),
        ],
        {2},
    ),
    Case(
        "test-of-an-unread-source",
        [
            together(project(NUMBERS | {"models/raw.yml": UNREAD}), sql("create table spare as select 1 as n")),
            sql("insert into spare values (1)"),
        ],
        {1},
        [Named("passed", "source_unique_raw_spare_n", NEVER_RUN, since=1)],
    ),
    Case(
        "personal-data-appears",
        [
            project(KEPT | {"seeds/numbers.csv": "n,note\n1,none\n"}),
            append("seeds/numbers.csv", *(f"{n},person{n}@example.com" for n in range(2, 9))),
            append("seeds/numbers.csv", "9,none"),
        ],
    ),
]
