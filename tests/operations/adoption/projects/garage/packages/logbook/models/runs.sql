select distinct run from {{ ref('entries') }}
