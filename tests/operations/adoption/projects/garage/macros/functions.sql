{% macro duckdb__scalar_function_sql(relation) %}
  create or replace macro {{ relation }}({{ model.arguments | map(attribute='name') | join(', ') }})
  as ({{ model.compiled_code }})
{% endmacro %}
