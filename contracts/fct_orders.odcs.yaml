apiVersion: v3.2.0
kind: DataContract
id: fct-orders
version: 1.0.0
status: active
domain: sales
team: {name: analytics}
schema:
  - name: fct_orders
    description: One row per order, with what was ordered and what was paid.
    customProperties:
      - {property: tier, value: 1}
      # The order lines' contract holds each line to its order's day.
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
      - name: country
        description: The customer's billing country, as an ISO 3166-1 alpha-2 code.
        logicalType: string
        required: true
        enum:
          - {value: DE, description: Germany}
          - {value: ES, description: Spain}
          - {value: FR, description: France}
          - {value: NL, description: The Netherlands}
      - name: order_total
        description: The sum of the order's lines, in EUR.
        logicalType: number
        physicalType: decimal(18,2)
        required: true
      - name: cost_of_goods
        description: What the shop pays for the ordered units, in EUR.
        logicalType: number
        physicalType: decimal(18,2)
        required: true
        classification: confidential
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
      - name: net_revenue
        description: Charged less refunded, in EUR.
        logicalType: number
        physicalType: decimal(18,2)
        required: true
    quality:
      - id: completed-orders-are-paid
        description: Finds payments that the feed has left out.
        type: sql
        query: select count(*) from {object} where status = 'completed' and charged < order_total
        mustBe: 0
        severity: major
