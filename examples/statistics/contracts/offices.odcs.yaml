apiVersion: v3.2.0
kind: DataContract
id: offices
version: 1.0.0
status: active
team: {name: operations}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: offices
    description: One row per office.
    properties:
      - name: office_id
        description: The office's code.
        logicalType: string
        primaryKey: true
      - name: region_id
        description: The region that it serves.
        logicalType: string
        required: true
        relationships: [{to: regions.region_id}]
