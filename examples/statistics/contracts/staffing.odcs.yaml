apiVersion: v3.2.0
kind: DataContract
id: staffing
version: 1.0.0
status: active
team: {name: personnel}
servers:
  - {server: case_system, type: duckdb, database: case_system.duckdb}
schema:
  - name: staffing
    description: One row per office and month.
    customProperties:
      - {property: grain, value: month}
    properties:
      - name: month
        description: The month's first day.
        logicalType: date
        primaryKey: true
        primaryKeyPosition: 1
        partitioned: true
      - name: office_id
        description: The office.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 2
        relationships: [{to: offices.office_id}]
      - name: caseworkers
        description: How many caseworkers were in post.
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 0}
      - name: vacancies
        description: How many posts were empty.
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 0}
