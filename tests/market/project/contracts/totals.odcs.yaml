apiVersion: v3.2.0
kind: DataContract
id: totals
version: 1.0.0
team: {name: finance}
schema:
  - name: totals
    customProperties:
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - {name: day, logicalType: date, required: true, partitioned: true}
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer}
    quality:
      - {id: usual, type: sql, query: "select count(*) from {object} where amount > 999", mustBe: 0, severity: warning}
