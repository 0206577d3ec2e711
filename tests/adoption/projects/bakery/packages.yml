packages:
  - local: vendor/money
