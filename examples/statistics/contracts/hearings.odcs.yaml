apiVersion: v3.2.0
kind: DataContract
id: hearings
version: 1.0.0
status: active
team: {name: tribunal}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: hearings
    description: One row per hearing.
    customProperties:
      - {property: grain, value: month}
    properties:
      - name: hearing_id
        description: The hearing's number.
        logicalType: string
        primaryKey: true
      - name: case_id
        description: The case that was heard.
        logicalType: string
        required: true
        relationships: [{to: cases.case_id}]
      - name: held_on
        description: When it was held.
        logicalType: date
        required: true
        partitioned: true
      - name: office_id
        description: The office that has the case.
        logicalType: string
        required: true
        relationships: [{to: offices.office_id}]
