another_project:
  target: dev
  outputs:
    dev: {type: postgres, password: "{{ env_var('NOT_SET_HERE') }}"}
library:
  target: local
  outputs:
    local:
      type: duckdb
      path: "{{ env_var('LIBRARY_DATABASE', 'data/library.duckdb') }}"
      schema: reports
      attach:
        - {path: data/council.duckdb, alias: town_hall, read_only: true}
      settings:
        integer_division: true
        default_null_order: nulls_first
      module_paths: [plugins]
      plugins: [{module: shelf_marks}]
