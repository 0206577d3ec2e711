apiVersion: v3.2.0
kind: DataContract
id: visits
version: 1.0.0
team: {name: desk}
servers:
  - {server: landing, type: local, format: csv, path: "landing/visits/{partition}.csv"}
schema:
  - name: visits
    properties:
      - {name: visit, logicalType: string, primaryKey: true}
      - {name: day, logicalType: date, partitioned: true}
      - {name: guest, logicalType: string, required: true, relationships: [{to: members.member_id}]}
      - {name: paid, logicalType: integer, required: true}
      - {name: note, logicalType: string, classification: confidential}
