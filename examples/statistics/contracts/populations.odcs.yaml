apiVersion: v3.2.0
kind: DataContract
id: populations
version: 1.0.0
status: active
team: {name: geography}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: populations
    description: One row per region, with its latest estimate.
    properties:
      - name: region_id
        description: The region's code.
        logicalType: string
        primaryKey: true
        relationships: [{to: regions.region_id}]
      - name: residents
        description: How many people live there.
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 1}
