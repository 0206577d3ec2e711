{#
    Snapshots and incremental models, with the rows that dbt-duckdb gives. Spark cannot change a Parquet table, so each
    step writes the next table whole, and puts it in the place of the last. `tidegate_as_text` is added by the session.
#}

{% materialization snapshot, adapter='spark' %}
    {% set exists, history = get_or_create_relation(none, model.schema, model.alias, 'table') %}
    {{ run_hooks(pre_hooks) }}
    {% set strategy_macro = strategy_dispatch(config.get('strategy')) %}
    {% set strategy = strategy_macro(model, 'snapshotted_data', 'source_data', model['config'], exists) %}
    {% if exists %}
        {% set names = config.get('snapshot_table_column_names') or get_snapshot_table_column_names() %}
        {% do adapter.assert_valid_snapshot_target_given_strategy(history, names, strategy) %}
        {% set staged = tidegate_beside(history, 'tmp') %}
        {% do run_query(create_table_as(false, staged, snapshot_staging_table(strategy, sql, history))) %}
        {% do tidegate_replace(history, tidegate_next_snapshot(history, staged, names), staged) %}
    {% else %}
        {% call statement('main') %}{{ create_table_as(false, history, build_snapshot_table(strategy, sql)) }}{% endcall %}
    {% endif %}
    {{ run_hooks(post_hooks) }}
    {{ return({'relations': [history]}) }}
{% endmaterialization %}


{% macro tidegate_next_snapshot(history, staged, names) %}
    {% set held, new = adapter.get_columns_in_relation(history), [] %}
    {% for column in adapter.get_columns_in_relation(staged) %}
        {% if not modules.re.fullmatch('dbt_change_type|dbt_unique_key(_[0-9]+)?', column.name | lower) %}
            {% do new.append(column) %}
        {% endif %}
    {% endfor %}
    {% set columns, valid_to = held + diff_columns(new, held), names.dbt_valid_to %}
    {% set ending = tidegate_find(held, valid_to | replace('"', '')) %}
    select
        {% for column in columns -%}
            {% if column.name == ending.name %}if(tidegate_id is null, {{ column.quoted }}, tidegate_end) as{% endif %}
            {{ column.quoted }}{{ ',' if not loop.last }}
        {% endfor %}
    from ({{ tidegate_select(columns, history, held) }})
    left join (
        select
            {{ names.dbt_scd_id }} as tidegate_id,
            case when min({{ valid_to }}) <=> max({{ valid_to }})
            then {{ tidegate_converted('min(' ~ valid_to ~ ')', tidegate_find(new, ending.name).dtype, ending.dtype) }}
            else raise_error('{{ tidegate_repeated_key() }}') end as tidegate_end
        from {{ staged }} where dbt_change_type in ('update', 'delete') group by 1
    ) on tidegate_id = {{ names.dbt_scd_id }}
        and ({{ valid_to }} is null or {{ valid_to }} = ({{ config.get('dbt_valid_to_current') or 'null' }}))
    union all
    {{ tidegate_select(columns, staged, new) }} where dbt_change_type = 'insert'
{% endmacro %}


{% macro spark__snapshot_hash_arguments(args) -%}
    md5(concat_ws('|' {%- for each in args %}, coalesce({{ tidegate_text(each) }}, '') {%- endfor %}))
{%- endmacro %}


{# dbt-spark's gives a raw description, so that a record of a deletion would have none of its row's values. #}
{% macro spark__get_columns_in_relation(relation) %}
    {{ return(adapter.get_columns_in_relation(relation)) }}
{% endmacro %}


{% materialization incremental, adapter='spark' %}
    {% set history = this.incorporate(type='table') %}
    {{ run_hooks(pre_hooks) }}
    {% if load_cached_relation(this) %}
        {% set staged = tidegate_beside(history, 'tmp') %}
        {% do run_query(create_table_as(false, staged, sql)) %}
        {% do tidegate_replace(history, tidegate_next_increment(history, staged), staged) %}
    {% else %}
        {% call statement('main') %}{{ create_table_as(false, history, sql) }}{% endcall %}
    {% endif %}
    {{ run_hooks(post_hooks) }}
    {{ return({'relations': [history]}) }}
{% endmaterialization %}


{% macro tidegate_next_increment(history, staged) %}
    {% set held, new = adapter.get_columns_in_relation(history), adapter.get_columns_in_relation(staged) %}
    {% set mode = incremental_validate_on_schema_change(config.get('on_schema_change')) %}
    {% do tidegate_refuse_changes(held, new) if mode == 'fail' %}
    {% set columns = {'sync_all_columns': new, 'append_new_columns': held + diff_columns(new, held)}.get(mode, held) %}
    {% set old = '(' ~ tidegate_select(columns, history, held) ~ ')' %}
    {% set strategy, keys = config.get('incremental_strategy'), tidegate_list(config.get('unique_key')) %}
    {% set predicates = tidegate_list(config.get('predicates') or config.get('incremental_predicates')) %}
    {% if strategy == 'merge' %}
        {{ return(tidegate_merge(columns, old, staged, new, keys, predicates, held if mode == 'ignore' else new)) }}
    {% endif %}
    select * from {{ old }}
    {% if keys and strategy != 'append' %}
        as {{ history.identifier if config.get('unique_key') is string else 'DBT_INCREMENTAL_TARGET' }}
        left anti join (
            select {% for key in keys %}({{ key }}) as tidegate_key_{{ loop.index }}{{ ', ' if not loop.last }}{% endfor %}
            from {{ staged }}
        ) on true
        {% for key in keys %} and ({{ key }}) = tidegate_key_{{ loop.index }} {% endfor %}
        {% for predicate in predicates %} and ({{ predicate }}) {% endfor %}
    {% endif %}
    union all
    {{ tidegate_select(columns, staged, new, all_needed=mode == 'ignore') }}
{% endmacro %}


{% macro tidegate_merge(columns, old, staged, new, keys, predicates, updatable) %}
    {% set named = config.get('merge_update_columns'), config.get('merge_exclude_columns') %}
    {% set listed = default__get_merge_update_columns(named[0], named[1], updatable if named[1] else new) %}
    {% set updated = [] %}
    {% for name in listed %}{% do updated.append(name.strip('"`') | lower) %}{% endfor %}
    {% set matches %}
        {{ keys | length > 0 }}
        {% for key in keys %} and DBT_INTERNAL_SOURCE.{{ key }} = DBT_INTERNAL_DEST.{{ key }} {% endfor %}
        {% for predicate in predicates %} and ({{ predicate }}) {% endfor %}
    {% endset %}
    {% set joined %}
        {{ old }} as DBT_INTERNAL_DEST
        left join (select distinct *, true as tidegate_matched from {{ staged }}) as DBT_INTERNAL_SOURCE
        on {{ matches }} and ({{ config.get('merge_update_condition') or 'true' }})
    {% endset %}
    {% if run_query('select (select count(*) from ' ~ joined ~ ') - (select count(*) from ' ~ old ~ ')')[0][0] %}
        {% do exceptions.raise_compiler_error(tidegate_repeated_key()) %}
    {% endif %}
    select
        {% for column in columns -%}
            {% if column.name | lower in updated -%}
                {% set given = 'DBT_INTERNAL_SOURCE.' ~ column.quoted %}
                {% set type = (tidegate_find(new, column.name) or column).dtype %}
                if(tidegate_matched, {{ tidegate_converted(given, type, column.dtype) }}, DBT_INTERNAL_DEST.{{ column.quoted }})
                as {{ column.quoted }}
            {%- else -%}
                DBT_INTERNAL_DEST.{{ column.quoted }}
            {%- endif %}{{ ',' if not loop.last }}
        {% endfor %}
    from {{ joined }}
    union all
    {{ tidegate_select(columns, staged, new) }} as DBT_INTERNAL_SOURCE
    left anti join {{ old }} as DBT_INTERNAL_DEST on {{ matches }}
    where {{ config.get('merge_insert_condition') or 'true' }}
{% endmacro %}


{# DuckDB takes any one of such rows, so no result could be sure to equal its own. #}
{% macro tidegate_repeated_key() -%}
    Several different rows have the unique_key of one row of the history. Let the model give one row for each key.
{%- endmacro %}


{# The engines give a sum or an average different types, so one type of number or of time is as good as another. #}
{% macro tidegate_refuse_changes(held, new) %}
    {% set changed = diff_columns(new, held) + diff_columns(held, new) %}
    {% for column in new if column not in changed %}
        {% if tidegate_kind(column.dtype) != tidegate_kind(tidegate_find(held, column.name).dtype) %}
            {% do changed.append(column) %}
        {% endif %}
    {% endfor %}
    {% if changed %}
        {% set names = changed | map(attribute='name') | join(', ') %}
        {% do exceptions.raise_compiler_error(tidegate_out_of_sync() ~ ' These columns differ: ' ~ names) %}
    {% endif %}
{% endmacro %}


{% macro tidegate_out_of_sync() -%}
    The source and target schemas on this incremental model are out of sync, and on_schema_change is fail.
{%- endmacro %}


{% macro tidegate_kind(type) %}
    {% set is_number = modules.re.fullmatch('[a-z]*int|decimal.*|double|float|void', type) %}
    {{ return('number' if is_number else 'time' if type.startswith(('date', 'timestamp')) else type) }}
{% endmacro %}


{# Give `columns` of a relation that has `own`. Those that it lacks are null, unless all are needed. #}
{% macro tidegate_select(columns, relation, own, all_needed=false) %}
    select
        {% for column in columns -%}
            {% set found = tidegate_find(own, column.name) or (column if all_needed) %}
            {{ tidegate_converted(found.quoted if found else 'null', found.dtype if found else 'void', column.dtype) }}
            as {{ column.quoted }}{{ ',' if not loop.last }}
        {% endfor %}
    from {{ relation }}
{% endmacro %}


{# As DuckDB converts a value that is put into a column. Spark would cut off fractions, and round floats as they print. #}
{% macro tidegate_converted(value, given, wanted) -%}
    {%- set is_float, scale = given in ('double', 'float'), modules.re.fullmatch('decimal.*,([0-9]+).', wanted) -%}
    {%- set converted -%}
        cast(
        {%- if given in (wanted, 'void') -%} {{ value }}
        {%- elif wanted == 'string' -%} {{ tidegate_text(value) }}
        {%- elif is_float and wanted.endswith('int') -%} rint({{ value }})
        {%- elif given.startswith('decimal') and wanted.endswith('int') -%} round({{ value }})
        {%- elif is_float and scale -%} concat(cast({{ value }} * 1e{{ scale[1] }} as decimal(38, 0)), 'e-{{ scale[1] }}')
        {%- else -%} {{ value }}
        {%- endif %} as {{ 'timestamp_ltz' if wanted == 'timestamp' else wanted }})
    {%- endset -%}
    {%- if config.get('on_schema_change') == 'fail' and given not in (wanted, 'void') -%}
        {%- set back = 'cast(' ~ converted ~ ' as ' ~ ('timestamp_ltz' if given == 'timestamp' else given) ~ ')' -%}
        if({{ back }} <=> {{ value }}, {{ converted }}, raise_error('{{ tidegate_out_of_sync() }} A value is no {{ wanted }}.'))
    {%- else -%}
        {{ converted }}
    {%- endif -%}
{%- endmacro %}


{# DuckDB writes an instant with its offset, such as +01 or +05:30. `to_csv` is the one formatter that takes any type. #}
{% macro tidegate_text(value) -%}
    if(
        typeof({{ value }}) in ('timestamp', 'timestamp_ltz'),
        cast({{ value }} as string) || regexp_replace(to_csv(struct({{ value }}), map('timestampFormat', 'xxxxx')), ':00$', ''),
        {{ tidegate_as_text(value) }}
    )
{%- endmacro %}


{% macro tidegate_replace(history, query, staged) %}
    {% set next = tidegate_beside(history, 'next') %}
    {% call statement('main') %}create table {{ next }} using parquet as {{ query }}{% endcall %}
    {% for table in (staged, history) %}{% do run_query('drop table ' ~ table) %}{% endfor %}
    {% do run_query('alter table ' ~ next ~ ' rename to ' ~ history) %}
{% endmacro %}


{% macro tidegate_beside(relation, suffix) %}
    {{ return(relation.incorporate(path={'identifier': relation.identifier ~ '__dbt_' ~ suffix})) }}
{% endmacro %}


{% macro tidegate_find(columns, name) %}
    {% for column in columns if column.name | lower == name | lower %}{{ return(column) }}{% endfor %}
    {{ return(none) }}
{% endmacro %}


{% macro tidegate_list(given) %}
    {{ return([] if not given else [given] if given is string else given) }}
{% endmacro %}
