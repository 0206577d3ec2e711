dataset: bench/main/orders
checks:
  - schema:
  - row_count:
columns:
  - name: order_id
    checks:
      - missing:
      - duplicate:
      - invalid: {valid_format: {name: order, regex: "^O[0-9]{10}$"}}
  - name: customer_id
    checks: [{missing: }, {invalid: {valid_min: 0}}]
  - name: business_date
    checks: [{missing: }]
  - name: placed_at
    checks: [{missing: }]
  - name: status
    checks: [{missing: }, {invalid: {valid_values: [placed, paid, shipped, returned, cancelled]}}]
  - name: channel
    checks: [{missing: }, {invalid: {valid_values: [web, app, store]}}]
  - name: country
    checks: [{missing: }, {invalid: {valid_min_length: 2, valid_max_length: 2}}]
  - name: currency
    checks: [{missing: }, {invalid: {valid_values: [EUR]}}]
  - name: quantity
    checks: [{missing: }, {invalid: {valid_min: 1, valid_max: 100}}]
  - name: net_amount
    checks: [{missing: }, {invalid: {valid_min: 0, valid_max: 100000}}]
  - name: coupon
  - name: email
    checks:
      - missing:
      - invalid: {valid_format: {name: email, regex: "^[^@ ]+@[^@ ]+$"}}
