{% macro note(what) %}
  insert into {{ target.schema }}_logbook.entries values ('{{ invocation_id }}', '{{ what }}')
{% endmacro %}
