apiVersion: v3.2.0
kind: DataContract
id: regions
version: 1.0.0
status: active
team: {name: geography}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: regions
    description: One row per region.
    properties:
      - name: region_id
        description: The region's code.
        logicalType: string
        primaryKey: true
      - name: region
        description: The region's name, as it is published.
        logicalType: string
        required: true
        unique: true
