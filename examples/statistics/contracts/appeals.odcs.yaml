apiVersion: v3.2.0
kind: DataContract
id: appeals
version: 1.0.0
status: active
team: {name: tribunal}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: appeals
    description: One row per appeal that was decided.
    customProperties:
      - {property: grain, value: month}
    properties:
      - name: appeal_id
        description: The appeal's number.
        logicalType: string
        primaryKey: true
      - name: case_id
        description: The case that was appealed.
        logicalType: string
        required: true
        relationships: [{to: cases.case_id}]
        unique: true
      - name: decided_on
        description: When it was decided.
        logicalType: date
        required: true
        partitioned: true
      - name: office_id
        description: The office that has the case.
        logicalType: string
        required: true
        relationships: [{to: offices.office_id}]
      - name: result
        description: The tribunal's answer.
        logicalType: string
        required: true
        enum:
          - {value: dismissed, description: The decision stands.}
          - {value: upheld, description: The decision is overturned.}
