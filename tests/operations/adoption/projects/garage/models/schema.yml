models:
  - name: cars
    config: {contract: {enforced: true}}
    columns:
      - {name: car_id, data_type: integer, constraints: [{type: primary_key}]}
      - {name: plate, data_type: varchar}
  - name: repairs
    config: {contract: {enforced: true}}
    columns:
      - {name: repair_id, data_type: integer}
      - name: car_id
        data_type: integer
        constraints: [{type: foreign_key, to: "ref('cars')", to_columns: [car_id]}]
      - {name: gross, data_type: integer}
  - name: invoices
    config: {contract: {enforced: true}, on_schema_change: fail}
    columns:
      - {name: repair_id, data_type: integer, constraints: [{type: primary_key}]}
      - {name: gross, data_type: integer, constraints: [{type: check, expression: gross < 1000}]}
  - name: plates
    config: {post_hook: ["{{ logbook.note('plates') }}", "insert into by_hand values (1)"]}

unit_tests:
  - name: only_new_repairs
    model: invoices
    overrides: {macros: {is_incremental: true}}
    given:
      - {input: "ref('billable')", rows: [{repair_id: 1}, {repair_id: 2}]}
      - {input: this, rows: [{repair_id: 1}]}
    expect: {rows: [{repair_id: 2}]}
  - name: tax_is_added
    model: repairs
    given: [{input: "ref('raw_repairs')", rows: [{net: 10}]}]
    expect: {rows: [{gross: 12}]}
