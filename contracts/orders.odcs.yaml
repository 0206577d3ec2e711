apiVersion: v3.2.0
kind: DataContract
id: orders
version: 1.0.0
status: active
domain: sales
team: {name: shop}
servers:
  - {server: landing, type: local, format: parquet, path: "landing/orders/{partition}*.parquet"}
schema:
  - name: orders
    description: One row per order, as it stood at the end of the day on which it was placed.
    customProperties:
      - {property: tier, value: 1}
    properties:
      - name: order_id
        description: The order's number.
        logicalType: string
        primaryKey: true
      - name: customer_id
        description: The account that placed the order.
        logicalType: string
        required: true
        classification: pii
        relationships: [{to: customers.customer_id}]
      - name: placed_at
        description: When the customer checked out, in UTC.
        logicalType: timestamp
        required: true
        partitioned: true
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
        quality:
          - id: status-mix
            description: A status that changes its meaning stays valid, but its share moves.
            type: custom
            engine: tidegate
            implementation: {drift: shares, tolerance: 0.1, baseline: 7}
            severity: major
    quality:
      - id: row-count
        description: A file that was cut between two rows shows only in its size.
        type: custom
        engine: tidegate
        implementation: {drift: rows, tolerance: 0.5, baseline: 7}
        severity: major
