-- depends_on: {{ ref('repairs') }}
select plate from {{ ref('cars') }}
