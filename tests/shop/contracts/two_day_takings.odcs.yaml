apiVersion: v3.2.0
kind: DataContract
id: two-day-takings
version: 1.0.0
team: {name: finance}
schema:
  - name: two_day_takings
    customProperties:
      - {property: inputWindow, value: {before: 1}}
    properties:
      - {name: day, logicalType: date, primaryKey: true, partitioned: true}
      - {name: total, logicalType: number, physicalType: "decimal(14,2)", required: true}
