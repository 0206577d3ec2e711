apiVersion: v3.2.0
kind: DataContract
id: orders
version: 1.0.0
team: {name: finance}
schema:
  - name: orders
    customProperties:
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - {name: day, logicalType: date, required: true, partitioned: true}
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer, logicalTypeOptions: {minimum: 0}}
