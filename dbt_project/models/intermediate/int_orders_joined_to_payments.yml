models:
  - name: int_orders_joined_to_payments
    description: One row per order, with the money that moved for it.

unit_tests:
  - name: only_settled_payments_count
    model: int_orders_joined_to_payments
    given:
      - input: ref('stg_shop__orders')
        rows:
          - {order_id: refunded}
          - {order_id: unpaid}
      - input: ref('stg_payments_api__payments')
        rows:
          - {order_id: refunded, kind: charge, status: declined, amount: 40}
          - {order_id: refunded, kind: charge, status: settled, amount: 40}
          - {order_id: refunded, kind: refund, status: settled, amount: 40}
    expect:
      rows:
        - {order_id: refunded, charged: 40, refunded: 40}
        - {order_id: unpaid, charged: 0, refunded: 0}
