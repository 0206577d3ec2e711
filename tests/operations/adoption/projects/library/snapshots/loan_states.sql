{% snapshot loan_states %}
{{ config(schema='history', unique_key='loan_id', strategy='timestamp', updated_at='changed_at') }}
select loan_id, state, changed_at from {{ source('desk', 'loans') }}
{% endsnapshot %}
