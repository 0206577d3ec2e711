apiVersion: v3.2.0
kind: DataContract
id: order-lines
version: 1.0.0
status: active
domain: sales
team: {name: shop}
servers:
  - {server: landing, type: local, format: parquet, path: "landing/order_lines/{partition}*.parquet"}
schema:
  - name: order_lines
    description: One row per line of an order, filed under the order's day.
    customProperties:
      - {property: tier, value: 1}
    properties:
      - name: order_id
        description: The order that the line belongs to.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 1
        relationships: [{to: orders.order_id}]
      - name: line_number
        description: The line's position in its order, from 1.
        logicalType: integer
        primaryKey: true
        primaryKeyPosition: 2
      - name: order_date
        description: The order's day, taken from the file's name.
        logicalType: date
        partitioned: true
      - name: product_id
        description: The article that was ordered.
        logicalType: string
        required: true
        relationships: [{to: products.product_id}]
      - name: quantity
        description: How many units were ordered.
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 1}
      - name: unit_price
        description: The price of one unit at checkout, in EUR.
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        logicalTypeOptions: {minimum: 0}
    quality:
      - id: filed-under-order-day
        description: The products' input windows rest on this.
        type: sql
        query: >-
          select count(*) from {object} as lines inner join orders using (order_id)
          where lines.order_date <> orders.placed_at::date
        mustBe: 0
