apiVersion: v3.2.0
kind: DataContract
id: cases
version: 1.0.0
status: active
team: {name: front-desk}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: cases
    description: One row per complaint that was received.
    customProperties:
      - {property: grain, value: month}
    properties:
      - name: case_id
        description: The case's number.
        logicalType: string
        primaryKey: true
      - name: received_on
        description: When it was received.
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
      - name: channel
        description: How it came in.
        logicalType: string
        required: true
        enum:
          - {value: web, description: By the online form.}
          - {value: phone, description: By telephone.}
          - {value: post, description: By letter.}
      - name: summary
        description: A line of free text, which must name nobody.
        logicalType: string
    quality:
      - id: row-count
        description: Stops a month that is cut short, or sent twice.
        type: custom
        engine: tidegate
        implementation: {drift: rows, tolerance: 0.25, baseline: 6}
        severity: critical
