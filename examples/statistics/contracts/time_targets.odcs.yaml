apiVersion: v3.2.0
kind: DataContract
id: time-targets
version: 1.0.0
status: active
team: {name: policy}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: time_targets
    description: One row per kind of complaint.
    properties:
      - name: case_type
        description: Its code.
        logicalType: string
        primaryKey: true
        relationships: [{to: case_types.case_type}]
      - name: target_days
        description: Within how many days a case should be closed.
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 1}
