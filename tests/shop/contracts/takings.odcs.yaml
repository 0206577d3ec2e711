apiVersion: v3.2.0
kind: DataContract
id: takings
version: 1.0.0
team: {name: finance}
schema:
  - name: takings
    customProperties:
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - {name: day, logicalType: date, primaryKey: true, partitioned: true}
      - {name: town, logicalType: string, primaryKey: true}
      - {name: total, logicalType: number, physicalType: "decimal(14,2)", required: true}
    quality:
      - {id: not-negative, type: sql, query: "select count(*) from {object} where total < 0", mustBe: 0}
