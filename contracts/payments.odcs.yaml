apiVersion: v3.2.0
kind: DataContract
id: payments
version: 1.0.0
status: active
domain: payments
team: {name: payments}
servers:
  - {server: landing, type: local, format: csv, path: "landing/payments/{partition}*.csv"}
schema:
  - name: payments
    description: >-
      The payments API's change feed, with one row per delivered event. Delivery is at least once, so a payment can
      come again under a new event_id. An event is filed under its payment's day, however late it is delivered.
    customProperties:
      - {property: tier, value: 1}
    properties:
      - name: event_id
        description: Identifies one delivery. A replay gets a new one.
        logicalType: string
        primaryKey: true
      - name: payment_id
        description: Identifies the payment, and repeats when it is replayed.
        logicalType: string
        required: true
      - name: order_id
        description: The order that was paid for or refunded.
        logicalType: string
        required: true
        relationships: [{to: orders.order_id}]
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
        quality:
          - id: status-mix
            description: A status that changes its meaning stays valid, but its share moves.
            type: custom
            engine: tidegate
            implementation: {drift: shares, tolerance: 0.1, baseline: 7}
            severity: major
      - name: amount
        description: The amount in EUR. It is positive for a refund too.
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        logicalTypeOptions: {exclusiveMinimum: 0}
        quality:
          - id: usual-amount
            description: Stops amounts that are sent in cents.
            type: custom
            engine: tidegate
            implementation: {drift: mean, tolerance: 1.0, baseline: 7}
            severity: critical
      - name: currency
        description: The amount's currency, as an ISO 4217 code.
        logicalType: string
        required: true
        enum:
          - {value: EUR, description: "Euro, the only currency that the shop takes."}
      - name: paid_at
        description: When the bank answered, in UTC.
        logicalType: timestamp
        required: true
        partitioned: true
      - name: delivered_at
        description: When the feed delivered this event, in UTC.
        logicalType: timestamp
        required: true
    quality:
      - id: paid-on-order-day
        description: The products' input windows rest on this.
        type: sql
        query: >-
          select count(*) from {object} as events inner join orders using (order_id)
          where events.paid_at::date <> orders.placed_at::date
        mustBe: 0
