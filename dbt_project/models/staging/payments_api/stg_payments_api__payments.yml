models:
  - name: stg_payments_api__payments
    description: One row per payment, however often the feed delivered it.
    columns:
      - name: payment_id
        data_tests:
          # A repeated payment is summed into its order, and no key further down shows it.
          - unique:
              config:
                meta:
                  tidegate: {severity: critical}

unit_tests:
  - name: a_replayed_payment_counts_once
    model: stg_payments_api__payments
    given:
      - input: source('payments_api', 'payments')
        rows:
          - {event_id: E1, payment_id: P1, amount: 40, delivered_at: "2026-10-01 09:00:00"}
          - {event_id: E2, payment_id: P2, amount: 40, delivered_at: "2026-10-01 09:01:00"}
          - {event_id: E3, payment_id: P1, amount: 40, delivered_at: "2026-10-01 09:45:00"}
    expect:
      rows:
        - {payment_id: P1, amount: 40}
        - {payment_id: P2, amount: 40}
