apiVersion: v3.2.0
kind: DataContract
id: sales
version: 1.0.0
team: {name: tills}
servers:
  - {server: landing, type: local, format: csv, path: "landing/sales/{partition}*.csv"}
schema:
  - name: sales
    properties:
      - {name: file, logicalType: integer, required: true}
      - {name: day, logicalType: date, partitioned: true}
      - {name: amount, logicalType: integer, required: true}
