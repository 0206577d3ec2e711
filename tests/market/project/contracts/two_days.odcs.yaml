apiVersion: v3.2.0
kind: DataContract
id: two_days
version: 1.0.0
team: {name: finance}
schema:
  - name: two_days
    customProperties:
      - {property: inputWindow, value: {before: 1, after: 0}}
    properties:
      - {name: day, logicalType: date, required: true, partitioned: true}
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer, logicalTypeOptions: {maximum: 9999}}
