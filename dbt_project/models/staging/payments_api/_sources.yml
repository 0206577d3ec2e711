sources:
  - name: payments_api
    description: The payment provider's change feed, which delivers each event at least once.
    tables:
      - name: payments
