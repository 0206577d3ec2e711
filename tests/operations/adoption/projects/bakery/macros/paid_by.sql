{% macro paid_by(tender) %}sum(case when tender = '{{ tender }}' then amount else 0 end) as {{ tender }}_amount{% endmacro %}
