apiVersion: v3.2.0
kind: DataContract
id: quarterly-release
version: 1.0.0
status: active
team: {name: statistics}
customProperties:
  - {property: tier, value: 1}
  - {property: versionPolicy, value: revise}
  - {property: grain, value: quarter}
  - {property: inputWindow, value: {before: 0, after: 0}}
schema:
  - name: regional_figures
    description: One row per quarter and region.
    properties:
      - name: quarter
        description: The quarter's first day.
        logicalType: date
        primaryKey: true
        primaryKeyPosition: 1
        partitioned: true
      - name: region
        description: The region's name.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 2
      - name: received
        description: Complaints that were received.
        logicalType: integer
        required: true
      - name: received_per_100k
        description: The same, for each 100,000 residents.
        logicalType: number
        physicalType: decimal(8,1)
        required: true
      - name: closed
        description: Cases that were decided. Transferred and withdrawn ones do not count.
        logicalType: integer
        required: true
      - name: transferred
        description: Cases that were passed to another body.
        logicalType: integer
        required: true
      - name: mean_days_to_close
        description: The mean of the days that closed cases were open.
        logicalType: number
        physicalType: decimal(8,1)
        required: true
      - name: hearings
        description: Hearings that were held.
        logicalType: integer
        required: true
      - name: appeals
        description: Appeals that were decided.
        logicalType: integer
        required: true
      - name: appeals_upheld
        description: Those of them that overturned a decision.
        logicalType: integer
        required: true
      - name: compensation
        description: What was paid, in EUR.
        logicalType: number
        physicalType: decimal(14,2)
        required: true
      - name: caseworkers
        description: Caseworkers in post, as the mean of the three months.
        logicalType: number
        physicalType: decimal(8,1)
        required: true
  - name: subject_figures
    description: One row per quarter and kind of complaint.
    properties:
      - name: quarter
        description: The quarter's first day.
        logicalType: date
        primaryKey: true
        primaryKeyPosition: 1
        partitioned: true
      - name: subject
        description: What the complaints are about.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 2
      - name: received
        description: Complaints that were received.
        logicalType: integer
        required: true
      - name: closed
        description: Cases that were decided. Transferred and withdrawn ones do not count.
        logicalType: integer
        required: true
      - name: withdrawn
        description: Cases that the complainant took back.
        logicalType: integer
        required: true
      - name: percent_on_time
        description: The share of closed cases that met their target.
        logicalType: number
        physicalType: decimal(8,1)
        required: true
    quality:
      - id: tables-agree
        description: Both tables count the same closed cases.
        type: sql
        query: >-
          select sum(closed) - (select sum(closed) from regional_figures where quarter = {partition}) from {object}
        mustBe: 0
