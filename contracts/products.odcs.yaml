apiVersion: v3.2.0
kind: DataContract
id: products
version: 1.0.0
status: active
domain: sales
team: {name: shop}
servers:
  - {server: landing, type: local, format: csv, path: landing/products.csv}
schema:
  - name: products
    description: One row per article that was ever on sale. Each new file replaces the whole table.
    customProperties:
      - {property: tier, value: 3}
    properties:
      - name: product_id
        description: The article's number.
        logicalType: string
        primaryKey: true
      - name: category
        description: The part of the shop that lists the article.
        logicalType: string
        required: true
        enum:
          - {value: garden, description: Plants and outdoor tools.}
          - {value: kitchen, description: Cookware and tableware.}
          - {value: lighting, description: Lamps and bulbs.}
          - {value: textiles, description: Bedding and towels.}
      - name: list_price
        description: Today's price of one unit, in EUR.
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        logicalTypeOptions: {exclusiveMinimum: 0}
      - name: unit_cost
        description: What the shop pays for one unit, in EUR.
        logicalType: number
        physicalType: decimal(12,2)
        required: true
        classification: confidential
        logicalTypeOptions: {minimum: 0}
    quality:
      - id: priced-above-cost
        description: Selling at a loss is allowed, but it is more often a typing mistake.
        type: sql
        query: select count(*) from {object} where list_price < unit_cost
        mustBe: 0
        severity: minor
