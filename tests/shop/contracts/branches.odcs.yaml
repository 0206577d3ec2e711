apiVersion: v3.2.0
kind: DataContract
id: branches
version: 1.0.0
team: {name: tills}
servers:
  - {server: landing, type: local, format: csv, path: landing/branches.csv}
schema:
  - name: branches
    properties:
      - {name: branch, logicalType: string, primaryKey: true}
      - {name: town, logicalType: string, required: true}
