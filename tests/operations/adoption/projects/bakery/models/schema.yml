sources:
  - name: till
    schema: main_raw
    tables: [{name: raw_orders}]

models:
  - name: stg_orders
    columns:
      - {name: order_id, data_tests: [unique, not_null]}
  - name: cafes
    description: One row for each cafe.
    columns:
      - {name: cafe_id, description: Identifies the cafe., data_tests: [unique, not_null]}
  - name: orders
    description: |
      One row for each order.
      Returned ones are included: see "status".
    columns:
      - {name: order_id, data_tests: [unique, not_null]}
      - name: cafe_id
        data_tests:
          - relationships: {arguments: {to: "ref('cafes')", field: cafe_id}}
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [placed, delivered, returned]}}
      - name: amount
        data_tests:
          - not_null: {config: {severity: warn}}

unit_tests:
  - name: an_order_keeps_its_amount
    model: orders
    given:
      - input: ref('stg_orders')
        rows: [{order_id: 1, amount: 2.5}]
    expect:
      rows: [{order_id: 1, amount: 2.5}]
