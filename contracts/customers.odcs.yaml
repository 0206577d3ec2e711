apiVersion: v3.2.0
kind: DataContract
id: customers
version: 1.0.0
status: active
domain: sales
team: {name: shop}
servers:
  - {server: landing, type: local, format: csv, path: landing/customers.csv}
schema:
  - name: customers
    description: One row per customer account. Each new file replaces the whole table.
    customProperties:
      - {property: tier, value: 2}
    properties:
      - name: customer_id
        description: The account's number.
        logicalType: string
        primaryKey: true
        classification: pii
      - name: email
        description: Where receipts are sent.
        logicalType: string
        required: true
        unique: true
        classification: pii
        logicalTypeOptions: {format: email}
      - name: country
        description: The billing country, as an ISO 3166-1 alpha-2 code.
        logicalType: string
        required: true
        enum:
          - {value: DE, description: Germany}
          - {value: ES, description: Spain}
          - {value: FR, description: France}
          - {value: NL, description: The Netherlands}
      - name: signed_up_on
        description: The day on which the account was opened.
        logicalType: date
        required: true
