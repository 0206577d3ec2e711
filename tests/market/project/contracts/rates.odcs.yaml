apiVersion: v3.2.0
kind: DataContract
id: rates
version: 1.0.0
team: {name: tills}
servers:
  - {server: landing, type: local, format: csv, path: landing/rates.csv}
schema:
  - name: rates
    properties:
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer, required: true}
