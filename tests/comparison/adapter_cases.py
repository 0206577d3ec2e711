"""The fixture projects of dbt-tests-adapter, which every adapter of dbt is tested on."""

import inspect
from datetime import date, timedelta
from importlib import import_module
from importlib.resources import files

from tests.comparison.cases import (
    FIXED_BY_CONTRACT,
    NEVER_RUN,
    NOT_PUBLISHED,
    Case,
    Named,
    append,
    drop_line,
    edit,
    project,
    sql,
    together,
    write,
)

_FOLDERS = ("models", "seeds", "snapshots", "macros", "tests", "properties", "functions")


def module(name):
    return import_module(f"dbt.tests.adapter.{name}")


def _fixture(test, name):
    if not hasattr(test, name):
        return {}
    function = inspect.unwrap(getattr(type(test), name))
    return function(test, *(_fixture(test, each) for each in list(inspect.signature(function).parameters)[1:]))


def _flat(folder, content):
    if isinstance(content, str):
        return {folder: content}
    return {path: text for name, each in content.items() for path, text in _flat(f"{folder}/{name}", each).items()}


def of(name, more=None, *, without=(), **config):
    """The project of one of the package's test classes, with `more` files."""
    place, _, class_name = name.partition(":")
    test, found = getattr(module(place), class_name)(), {}
    for folder in _FOLDERS:
        found |= _flat("models" if folder == "properties" else folder, _fixture(test, folder))
    found = {path: text for path, text in found.items() if not any(part in path for part in without)}
    return project(found | (more or {}), **_fixture(test, "project_config_update") | config)


def source(table):
    return {"models/source.yml": f"sources: [{{name: raw, schema: main, tables: [{{name: {table}}}]}}]"}


def data_file(name):
    return files("dbt.tests.adapter").joinpath(name).read_text(encoding="utf-8")


basic, constraints, hooks = module("basic.files"), module("constraints.fixtures"), module("hooks.fixtures")
configs, new_record = module("simple_snapshot.fixtures"), module("simple_snapshot.new_record_timestamp_mode")
hard_deletes, seeds = module("simple_snapshot.test_ephemeral_snapshot_hard_deletes"), module("simple_seed.seeds")
valid_to, python = module("simple_snapshot.new_record_dbt_valid_to_current"), module("python_model.test_python_model")
unit_types = module("unit_testing.test_types")

EPHEMERAL, ROW_2_GONE = "ephemeral.test_ephemeral:BaseEphemeralMulti", drop_line("seeds/seed.csv", "2,")
# dbt-duckdb has no macro of its own to create a function with.
CREATE_FUNCTION = """{% macro duckdb__scalar_function_sql(relation) %}
create or replace macro {{ relation }}(price) as ({{ model.compiled_code }}) {% endmacro %}"""
ROWS_ADDED = write({"seeds/base.csv": basic.seeds_added_csv})
ID_MISSING = append("seeds/base.csv", ",Nobody,2020-01-01T00:00:00")
VISITS = append("seeds/seed.csv", "CT,Hartford,Hartford,2022-02-14", "WA,King,Seattle,2022-02-01")
UNIQUE_KEYS = "incremental.test_incremental_unique_id:BaseIncrementalUniqueKey"
FEW_KEYS = ("not_found", "expected", "nontyped", "duplicated", "empty_", "seeds/add", "seeds/dup")
ROW_7 = edit("models/model_a.sql", "union all select 6", "union all select 7, 'm', 'n', 777, 'Z' union all select 6")
SCHEMA_CHANGE = "incremental.test_incremental_on_schema_change:BaseIncrementalOnSchemaChange"
READS_SOURCE = edit(
    "snapshots/snapshot.sql", "{{target.database}}.{{target.schema}}.seed", "{{ source('raw', 'seed') }}"
)
DECLARED = together(write(source("seed")), READS_SOURCE)
CUSTOMERS = sql(hard_deletes._source_create_sql, hard_deletes._source_insert_sql)
PLAIN = {"models/plain.sql": "select * from {{ ref('numbers') }}", "seeds/numbers.csv": "n\n1\n"}
NUMBER_ADDED = append("seeds/numbers.csv", "2")
PRICED = "select {{ function('price_for_xlarge') }}(n) as price from {{ ref('numbers') }}"


def days_ago(number):
    return str(date.today() - timedelta(number))


def event(number, day):
    return append("models/input_model.sql", f"union all select {number}, timestamp '{days_ago(day)} 00:00:00'")


BASIC = [
    Case("materializations", [of("basic.test_base:BaseSimpleMaterializations"), ROWS_ADDED], seed_first=True),
    Case(
        "generic-tests", [of("basic.test_generic_tests:BaseGenericTests"), ROWS_ADDED, ID_MISSING], {2}, seed_first=True
    ),
    Case(
        "singular-tests",
        [
            of("basic.test_singular_tests:BaseSingularTests", PLAIN, without=["failing"]),
            write({"tests/passing.sql": basic.test_failing_sql}),
        ],
        {1},
        [Named("passed", "passing", NEVER_RUN, since=1)],
    ),
    Case(
        "tests-of-an-ephemeral-model",
        [
            of("basic.test_singular_tests_ephemeral:BaseSingularTestsEphemeral", without=["tests/failing"]),
            append("seeds/base.csv", "1001,Late,2020-01-01T00:00:00"),
        ],
        {1},
    ),
    Case(
        "ephemeral-models",
        [
            together(of(EPHEMERAL), edit("models/base/base.sql", "{{ this.schema }}.seed", "{{ ref('seed') }}")),
            ROW_2_GONE,
        ],
    ),
    Case(
        "table-read-by-name",
        [of(EPHEMERAL), ROW_2_GONE],
        named=[Named("missing", "dependent double_dependent super_dependent", NOT_PUBLISHED)],
        seed_first=True,
    ),
    Case(
        "aliases-and-schemas",
        [
            of("aliases.test_aliases:BaseSameAliasDifferentSchemas"),
            write({"models/model_b.sql": "{{ config(alias='duped_alias', schema='schema_b') }} select 'x' tablename"}),
        ],
        {1},
    ),
    Case(
        "stored-failures",
        [
            of(
                "store_test_failures_tests.basic:StoreTestFailuresAsProjectLevelView",
                data_tests={"store_failures_as": "view", "severity": "warn"},
            ),
            append("seeds/chipmunks_stage.csv", "eleanor,green"),
        ],
        named=[Named("missing", "results_false results_true results_unset", "lacks the `store_failures` tables")],
    ),
]

INCREMENTAL = [
    Case("incremental-append", [of("basic.test_incremental:BaseIncremental"), ROWS_ADDED], seed_first=True),
    Case(
        "incremental-delete-insert",
        [of(UNIQUE_KEYS, without=FEW_KEYS, models={"+incremental_strategy": "delete+insert"}), VISITS],
    ),
    Case(
        "incremental-merge",
        [of(UNIQUE_KEYS, without=FEW_KEYS, models={"+incremental_strategy": "merge"}), VISITS],
        built_before=True,
    ),
    Case(
        "incremental-merge-exclude-columns",
        [
            of("incremental.test_incremental_merge_exclude_columns:BaseMergeExcludeColumns"),
            edit("models/merge_exclude_columns.sql", "purple", "violet"),
        ],
    ),
    Case(
        "incremental-predicates",
        [
            of("incremental.test_incremental_predicates:BaseIncrementalPredicates"),
            append("seeds/expected_delete_insert_incremental_predicates.csv", "4,more,pink"),
        ],
        named=[Named("rows", "delete_insert_incremental_predicates", "only when an input or the code", since=1)],
    ),
    Case(
        "incremental-microbatch",
        [
            # Plain dbt would run a batch for every day since 2020. dbt-duckdb allows a microbatch model no key.
            together(
                of("incremental.test_incremental_microbatch:BaseMicrobatch"),
                edit("models/microbatch_model.sql", "unique_key='id',", "lookback=2,"),
                edit(
                    "models/microbatch_model.sql", "modules.datetime.datetime(2020, 1, 1, 0, 0, 0)", repr(days_ago(4))
                ),
                *(edit("models/input_model.sql", f"2020-01-0{n} 00:00:00-0", days_ago(5 - n)) for n in (1, 2, 3)),
            ),
            event(4, day=1),
            event(5, day=4),
        ],
    ),
    Case(
        "incremental-schema-change",
        [of(SCHEMA_CHANGE, without=["target", "special", "fail"]), ROW_7],
        named=[
            Named(
                "blocked",
                "model_a incremental_ignore incremental_append_new_columns incremental_append_new_columns_remove_one "
                "incremental_sync_all_columns incremental_sync_remove_only",
                FIXED_BY_CONTRACT,
                since=1,
            )
        ],
    ),
    Case(
        "incremental-schema-change-fails",
        [of(SCHEMA_CHANGE, without=["target", "special", "sync", "append"]), ROW_7],
        {1},
    ),
]

SNAPSHOTS = [
    Case(
        "snapshot-check",
        [
            of("basic.test_snapshot_check_cols:BaseSnapshotCheckCols"),
            together(ROWS_ADDED, edit("seeds/base.csv", "Easton", "Weston"), edit("seeds/base.csv", "1978", "1979")),
        ],
        in_sample=True,
    ),
    Case(
        "snapshot-timestamp",
        [
            of("simple_snapshot.test_snapshot:BaseSimpleSnapshot"),
            together(edit("seeds/seed.csv", "2015-12-24", "2016-12-24"), drop_line("seeds/seed.csv", "2,")),
            write({"seeds/seed.csv": module("simple_snapshot.seeds").SEED_CSV.replace("2015-10-28", "2017-10-28")}),
        ],
    ),
    Case(
        "snapshot-new-record",
        [
            together(
                of("simple_snapshot.new_record_timestamp_mode:BaseSnapshotNewRecordTimestampMode"),
                DECLARED,
                sql(*new_record._seed_new_record_mode_statements),
            ),
            sql(*new_record._invalidate_sql_statements, new_record._delete_sql),
            sql(new_record._reinsert_sql),
        ],
        built_before=True,
    ),
    Case(
        "snapshot-valid-to-current",
        [
            together(
                of("simple_snapshot.test_various_configs:BaseSnapshotDbtValidToCurrent"),
                DECLARED,
                sql(configs.create_seed_sql, configs.create_snapshot_expected_sql, configs.seed_insert_sql),
            ),
            sql(configs.invalidate_sql),
        ],
    ),
    Case(
        "snapshot-of-an-undeclared-table",
        [
            together(
                of("simple_snapshot.new_record_dbt_valid_to_current:BaseSnapshotNewRecordDbtValidToCurrent", PLAIN),
                sql(*valid_to._seed_new_record_mode_statements),
            ),
            together(sql(valid_to._delete_sql), NUMBER_ADDED),
        ],
        named=[Named("missing", "snapshot_actual", NOT_PUBLISHED)],
    ),
    Case(
        "snapshot-new-column",
        [
            together(
                of("simple_snapshot.test_ephemeral_snapshot_hard_deletes:BaseSnapshotEphemeralHardDeletes"), CUSTOMERS
            ),
            sql(hard_deletes._source_delete_sql),
            sql(hard_deletes._source_alter_sql),
        ],
        named=[Named("types", "snapshot_customers ref_snapshot", FIXED_BY_CONTRACT, since=2)],
    ),
]

UNIT_TESTS = [
    Case(
        "unit-test",
        [
            of("unit_testing.test_case_insensitivity:BaseUnitTestCaseInsensivity"),
            edit("models/my_model.sql", "tested_column from", "tested_column + 1 as tested_column from"),
        ],
        {1},
    ),
    Case(
        "unit-test-csv-fixtures",
        [
            of("unit_testing.test_quoted_reserved_word_column_names:BaseUnitTestQuotedReservedWordColumnNames"),
            append(
                "tests/fixtures/expect_fixture.csv",
                module("unit_testing.test_quoted_reserved_word_column_names")
                .expect_fixture_csv.strip()
                .splitlines()[-1],
            ),
        ],
        {1},
    ),
]

ROLLBACK = "constraints.test_constraints:BaseConstraintsRollback"
CONSTRAINTS = [
    Case(
        "constraints",
        [of(ROLLBACK), edit("models/my_model.sql", "1 as", "2 as"), edit("models/my_model.sql", "2 as", "-2 as")],
        {2},
    ),
    Case(
        "constraints-of-an-incremental-model",
        [
            of("constraints.test_constraints:BaseIncrementalConstraintsRollback"),
            edit("models/my_model.sql", "1 as", "2 as"),
            edit("models/my_model.sql", "2 as", "-2 as"),
        ],
        {2},
    ),
    Case(
        "constraints-of-a-view",
        [
            of(ROLLBACK, {"models/my_model.sql": constraints.my_model_view_sql}),
            write({"models/my_model.sql": constraints.my_model_view_with_nulls_sql}),
        ],
    ),
    Case(
        "foreign-key",
        [
            together(
                of("constraints.test_constraints:BaseIncrementalForeignKeyConstraint", without=["macros"]),
                edit("models/schema.yml", "{schema}", "main"),
            ),
            edit("models/stg_numbers.sql", "*", "n + 1 as n"),
        ],
        {1},
    ),
    Case(
        "sql-header",
        [
            of("constraints.test_constraints:BaseTableContractSqlHeader"),
            edit("models/my_model_contract_sql_header.sql", "Asia/Kolkata", "Asia/Tokyo"),
        ],
    ),
]

SEED_ROW = append("seeds/example_seed.csv", "10,11,12")
HOOKS = [
    Case(
        "hooks-of-seeds",
        [
            of(
                "hooks.test_model_hooks:BasePrePostModelHooksOnSeeds",
                seeds={
                    "post-hook": [
                        "alter table {{ this }} add column if not exists new_col int",
                        "update {{ this }} set new_col = 1",
                    ],
                    "full_refresh": True,
                },
            ),
            SEED_ROW,
        ],
    ),
    Case(
        "hooks-that-write-to-a-table",
        [
            together(of("hooks.test_model_hooks:BaseHookRefs", PLAIN), sql(data_file("hooks/data/seed_model.sql"))),
            NUMBER_ADDED,
        ],
        named=[Named("missing", "on_model_hook", "which the project does not create")],
    ),
    Case(
        "hooks-of-a-run",
        [
            of(
                "hooks.test_run_hooks:BasePrePostRunHooks",
                **{
                    "on-run-start": [
                        data_file("hooks/data/seed_run.sql").replace("{schema}", "main"),
                        "{{ custom_run_hook('start', target, run_started_at, invocation_id) }}",
                    ],
                    "on-run-end": ["{{ custom_run_hook('end', target, run_started_at, invocation_id) }}"],
                },
            ),
            SEED_ROW,
        ],
        named=[
            Named("missing", "on_run_hook", "lacks the tables that these hooks create", cause="test-on-run-start-0")
        ],
    ),
]

SEEDS = [
    Case(
        "seed-column-types",
        [
            together(
                of("simple_seed.test_seed_type_override:BaseSimpleSeedColumnOverride"),
                edit("models/schema.yml", "timestamp without time zone", "TIMESTAMP"),
                edit("models/schema.yml", "type: text", "type: character varying(256)"),
                *(
                    edit("models/schema.yml", f"type: {x}", f"type: {x.upper()}")
                    for x in ("date", "integer", "boolean")
                ),
            ),
            drop_line("seeds/seed_tricky.csv", "1,"),
        ],
    ),
    Case(
        "seed-formats",
        [
            of(
                "simple_seed.test_seed:BaseTestEmptySeed",
                {
                    "seeds/seed_bom.csv": data_file("simple_seed/seed_bom.csv"),
                    "seeds/seed.with.dots.csv": seeds.seed__with_dots_csv,
                    "seeds/seed_unicode.csv": seeds.seed__unicode_csv,
                    "seeds/seed_pipes.csv": seeds.seeds__pipe_separated_csv,
                },
                seeds={"test": {"seed_pipes": {"delimiter": "|"}}},
            ),
            append("seeds/empty_with_header.csv", "1,2,3"),
        ],
    ),
]

PYTHON = [
    Case(
        "python-and-versions",
        [
            of("python_model.test_python_model:BasePythonModelTests", vars={"test_run_schema": "main"}),
            edit("models/my_sql_model.sql", "1 as", "2 as"),
            together(
                write({"models/my_versioned_sql_model_v2.sql": "select 'two' as id"}),
                edit("models/schema.yml", "- v: 1", "- v: 1\n      - v: 2"),
            ),
        ],
        seed_first=True,
        environment={"DBT_TEST_SCHEMA_NAME_VARIABLE": "test_run_schema"},
    ),
    Case(
        "python-incremental",
        [
            together(
                of("python_model.test_python_model:BasePythonIncrementalTests"),
                edit("models/incremental.py", "df.id > 5", "'id > 5'"),
            ),
            edit("models/m_1.sql", "select 5 as id", "select 0 as id union all select 6 as id"),
        ],
    ),
]

FUNCTIONS = [
    Case(
        "function",
        [
            of(
                "functions.test_udfs:UDFsBasic",
                PLAIN | {"models/priced.sql": PRICED, "macros/create.sql": CREATE_FUNCTION},
            ),
            NUMBER_ADDED,
            edit("functions/price_for_xlarge.sql", "2", "3"),
        ],
    ),
]

CASES = [*BASIC, *INCREMENTAL, *SNAPSHOTS, *UNIT_TESTS, *CONSTRAINTS, *HOOKS, *SEEDS, *PYTHON, *FUNCTIONS]
