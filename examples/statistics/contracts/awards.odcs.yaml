apiVersion: v3.2.0
kind: DataContract
id: awards
version: 1.0.0
status: active
team: {name: finance}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: awards
    description: One row per payment of compensation.
    customProperties:
      - {property: grain, value: month}
    properties:
      - name: award_id
        description: The payment's number.
        logicalType: string
        primaryKey: true
      - name: case_id
        description: The case that it settles.
        logicalType: string
        required: true
        relationships: [{to: cases.case_id}]
      - name: paid_on
        description: When it was paid.
        logicalType: date
        required: true
        partitioned: true
      - name: office_id
        description: The office that has the case.
        logicalType: string
        required: true
        relationships: [{to: offices.office_id}]
      - name: amount
        description: The amount in EUR.
        logicalType: number
        physicalType: decimal(10,2)
        required: true
        logicalTypeOptions: {exclusiveMinimum: 0}
        quality:
          - id: usual-amount
            description: Stops amounts that are sent in cents.
            type: custom
            engine: tidegate
            implementation: {drift: mean, tolerance: 0.5, baseline: 6}
            severity: critical
