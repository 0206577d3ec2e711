# Seeds only, with its profile beside it.
name: bakery
profile: bakery
vars:
  tenders: [cash, card]
seeds:
  bakery: {+schema: raw}
models:
  bakery:
    +materialized: table
    staging: {+materialized: view, +schema: staging}
