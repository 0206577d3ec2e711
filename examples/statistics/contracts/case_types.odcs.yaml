apiVersion: v3.2.0
kind: DataContract
id: case-types
version: 1.0.0
status: active
team: {name: policy}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: case_types
    description: One row per kind of complaint.
    properties:
      - name: case_type
        description: Its code.
        logicalType: string
        primaryKey: true
      - name: subject
        description: Its name, as it is published.
        logicalType: string
        required: true
        unique: true
