apiVersion: v3.2.0
kind: DataContract
id: stg-payments-api-payments
version: 1.0.0
status: active
domain: payments
team: {name: analytics}
schema:
  - name: stg_payments_api__payments
    description: One row per payment, however often the feed delivered it.
    customProperties:
      - {property: tier, value: 1}
      # A replay has its payment's paid_at, so it is filed under the same day.
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - name: payment_id
        description: Identifies the payment.
        logicalType: string
        primaryKey: true
      - name: order_id
        description: The order that was paid for or refunded.
        logicalType: string
        required: true
      - name: payment_date
        description: The day on which the bank answered, in UTC.
        logicalType: date
        required: true
        partitioned: true
      - name: kind
        description: Which way the money goes.
        logicalType: string
        required: true
        enum:
          - {value: charge, description: The customer pays the shop.}
          - {value: refund, description: The shop pays the customer back.}
      - name: status
        description: The bank's final answer.
        logicalType: string
        required: true
        enum:
          - {value: settled, description: The money has moved.}
          - {value: declined, description: "The bank refused, and no money has moved."}
      - name: amount
        description: The amount in EUR. It is positive for a refund too.
        logicalType: number
        physicalType: decimal(18,2)
        required: true
