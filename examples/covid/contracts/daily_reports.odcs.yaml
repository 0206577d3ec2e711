apiVersion: v3.2.0
kind: DataContract
id: daily-reports
version: 1.0.0
status: active
team: {name: data-intake}
servers:
  - {server: landing, type: local, format: csv, path: "landing/{partition:%m-%d-%Y}.csv"}
schema:
  - name: daily_reports
    description: >-
      One row per place and report, with counts since the start of the outbreak. The reports have 6 columns at first,
      8 from 1 March 2020, and 12 under new names from 22 March.
    customProperties:
      # " Azerbaijan" would otherwise be a country of its own.
      - {property: trim, value: true}
    properties:
      - name: report_date
        description: The report's day, taken from the file's name.
        logicalType: date
        partitioned: true
        primaryKey: true
        primaryKeyPosition: 1
      - name: county
        description: The county, for the United States from 22 March.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 2
        required: false
        customProperties:
          - {property: aliases, value: [Admin2]}
      - name: province
        description: The province or state. It is empty where a country is reported as a whole.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 3
        required: false
        customProperties:
          - {property: aliases, value: [Province/State, Province_State]}
      - name: country
        description: The country or region, under the name that the report gives it.
        logicalType: string
        primaryKey: true
        primaryKeyPosition: 4
        customProperties:
          - {property: aliases, value: [Country/Region, Country_Region]}
        quality:
          - id: country-mix
            description: A renamed country, or a change in how finely one is reported, moves its share of the rows.
            type: custom
            engine: tidegate
            implementation: {drift: shares, tolerance: 0.12, baseline: 3}
            severity: major
      - name: fips
        description: The place's FIPS code in the United States. It is text, because some start with a zero.
        logicalType: string
      - name: last_update
        description: When the row was last changed.
        logicalType: timestamp
        required: true
        customProperties:
          # ISO 8601, which most reports use, is always accepted.
          - {property: formats, value: ["%m/%d/%y %H:%M", "%m/%d/%Y %H:%M"]}
      - name: latitude
        description: Degrees north of the equator, from 1 March.
        logicalType: number
        logicalTypeOptions: {minimum: -90, maximum: 90}
        customProperties:
          - {property: aliases, value: [Lat]}
      - name: longitude
        description: Degrees east of Greenwich, from 1 March.
        logicalType: number
        logicalTypeOptions: {minimum: -180, maximum: 180}
        customProperties:
          - {property: aliases, value: [Long_]}
      - name: confirmed
        description: Confirmed cases so far. It is empty in some rows of the first three reports.
        logicalType: integer
        logicalTypeOptions: {minimum: 0}
      - name: deaths
        description: Deaths so far. It is often empty in January.
        logicalType: integer
        logicalTypeOptions: {minimum: 0}
      - name: recovered
        description: Recoveries so far. It is often empty in January.
        logicalType: integer
        logicalTypeOptions: {minimum: 0}
      - name: active
        description: Open cases as the report counts them, from 22 March.
        logicalType: integer
        quality:
          - id: active-not-negative
            description: Broken from 12 April on. No product reads the column, so it is only recorded.
            type: sql
            query: select count(*) from {object} where {property} < 0
            mustBe: 0
            severity: minor
      - name: combined_key
        description: The place's names in one text, from 22 March. Its spacing varies, so it is no key.
        logicalType: string
    quality:
      - id: row-count
        description: A report that leaves places out breaks no other rule.
        type: custom
        engine: tidegate
        implementation: {drift: rows, tolerance: 0.5, baseline: 3}
        severity: major
