apiVersion: v3.2.0
kind: DataContract
id: int-orders-joined-to-payments
version: 1.0.0
status: active
domain: sales
team: {name: analytics}
schema:
  - name: int_orders_joined_to_payments
    description: One row per order, with the money that moved for it.
    customProperties:
      - {property: tier, value: 2}
      # The payments contract holds each payment to its order's day.
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - name: order_id
        description: The order's number.
        logicalType: string
        primaryKey: true
      - name: order_date
        description: The day on which the order was placed, in UTC.
        logicalType: date
        required: true
        partitioned: true
      - name: customer_id
        description: The account that placed the order.
        logicalType: string
        required: true
        classification: pii
        relationships: [{to: customers.customer_id}]
      - name: channel
        description: Where the customer checked out.
        logicalType: string
        required: true
        enum:
          - {value: app, description: The mobile app.}
          - {value: web, description: The website.}
      - name: status
        description: How the order ended.
        logicalType: string
        required: true
        enum:
          - {value: completed, description: Paid for and handed to the warehouse.}
          - {value: cancelled, description: "Paid for, then cancelled and refunded in full on the same day."}
      - name: charged
        description: The sum of settled charges, in EUR.
        logicalType: number
        physicalType: decimal(18,2)
        required: true
      - name: refunded
        description: The sum of settled refunds, in EUR.
        logicalType: number
        physicalType: decimal(18,2)
        required: true
