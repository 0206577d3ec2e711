apiVersion: v3.2.0
kind: DataContract
id: prices
version: 1.0.0
team: {name: finance}
schema:
  - name: prices
    properties:
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer, logicalTypeOptions: {minimum: 0}}
