apiVersion: v3.2.0
kind: DataContract
id: daily-revenue
version: 1.0.0
status: active
domain: finance
team: {name: analytics}
slaProperties:
  - {property: quality, value: 99}
schema:
  - name: daily_revenue
    description: One row per day and billing country. Finance reports from it.
    customProperties:
      - {property: tier, value: 1}
      # The gate refuses it if a customer's details or a cost ever reach it.
      - {property: clearance, value: internal}
      - {property: budgetFreeze, value: true}
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - name: order_date
        description: The day on which the orders were placed, in UTC.
        logicalType: date
        primaryKey: true
        primaryKeyPosition: 1
        partitioned: true
      - name: country
        description: The customers' billing country, as an ISO 3166-1 alpha-2 code.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 2
        enum:
          - {value: DE, description: Germany}
          - {value: ES, description: Spain}
          - {value: FR, description: France}
          - {value: NL, description: The Netherlands}
      - name: orders
        description: How many orders were placed, cancelled ones included.
        logicalType: integer
        required: true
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
      - id: revenue-matches-payments
        description: The gap in EUR to the feed's settled payments, each counted once. It trusts no model in between.
        type: sql
        query: |
          with settled as (
              select distinct payment_id, if(kind = 'refund', -amount, amount) as amount
              from payments
              where status = 'settled' and paid_at::date in (select order_date from {object})
          )
          select coalesce(sum(net_revenue), 0) - (select coalesce(sum(amount), 0) from settled) from {object}
        mustBe: 0
        severity: critical
