apiVersion: v3.2.0
kind: DataContract
id: cases-by-country
version: 1.0.0
status: active
team: {name: analytics}
schema:
  - name: cases_by_country
    description: One row per report and country, with counts since the start of the outbreak.
    customProperties:
      # The counts are running totals already, so a day needs no earlier report.
      - {property: inputWindow, value: {before: 0, after: 0}}
    properties:
      - name: report_date
        description: The report's day.
        logicalType: date
        partitioned: true
        primaryKey: true
        primaryKeyPosition: 1
      - name: country
        description: The country or region, under the name that the day's report gives it.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 2
      - name: confirmed
        description: Confirmed cases so far.
        logicalType: integer
        required: true
      - name: deaths
        description: Deaths so far.
        logicalType: integer
        required: true
      - name: recovered
        description: Recoveries so far.
        logicalType: integer
        required: true
