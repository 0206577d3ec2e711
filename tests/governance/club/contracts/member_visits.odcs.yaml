apiVersion: v3.2.0
kind: DataContract
id: member_visits
version: 1.0.0
team: {name: desk}
schema:
  - name: member_visits
    customProperties:
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - {name: visit, logicalType: string, primaryKey: true}
      - {name: day, logicalType: date, partitioned: true}
      - {name: member, logicalType: string, classification: personal}
      - {name: email, logicalType: string, classification: personal}
      - {name: town, logicalType: string}
      - {name: paid, logicalType: integer}
