apiVersion: v3.2.0
kind: DataContract
id: outcomes
version: 1.0.0
status: active
team: {name: casework}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: outcomes
    description: One row per case that left an office.
    customProperties:
      - {property: grain, value: month}
    properties:
      - name: case_id
        description: The case's number.
        logicalType: string
        primaryKey: true
        relationships: [{to: cases.case_id}]
      - name: ended_on
        description: When it left.
        logicalType: date
        required: true
        partitioned: true
      - name: office_id
        description: The office that has the case.
        logicalType: string
        required: true
        relationships: [{to: offices.office_id}]
      - name: case_type
        description: What the complaint is about.
        logicalType: string
        required: true
        relationships: [{to: case_types.case_type}]
      - name: outcome
        description: How it left.
        logicalType: string
        required: true
        enum:
          - {value: closed, description: Decided here. Nothing more is to be done.}
          - {value: transferred, description: Passed undecided to another body.}
          - {value: withdrawn, description: Taken back by the complainant.}
        quality:
          - {id: outcome-given, metric: nullValues, mustBe: 0}
          - id: outcome-mix
            description: A code that changes its meaning stays valid, but its share moves.
            type: custom
            engine: tidegate
            implementation: {drift: shares, tolerance: 0.08, baseline: 6}
            severity: critical
      - name: days_open
        description: The days from its receipt to its end.
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 0}
    quality:
      - id: row-count
        description: Stops a month that is cut short, or sent twice.
        type: custom
        engine: tidegate
        implementation: {drift: rows, tolerance: 0.25, baseline: 6}
        severity: critical
      - id: matches-case-system
        description: Stops an extract that lost or repeated rows.
        type: custom
        engine: tidegate
        implementation:
          reconcile:
            query: select count(*) as rows from outcomes where ended_on >= :start and ended_on < :end
