models:
  - name: fct_orders
    description: One row per order, with what was ordered and what was paid.
    columns:
      - name: order_id
        data_tests:
          - unique
