name: garage
profile: garage
packages-install-path: packages
on-run-end:
  - "insert into {{ ref('run_log') }} select count(*) from {{ ref('repairs') }}"
  - "create index if not exists by_plate on {{ ref('plates') }} (plate)"
models:
  garage:
    +materialized: table
