# Every kind of rule, at the values where two engines are likeliest to disagree.
apiVersion: v3.2.0
kind: DataContract
id: parcels
version: 1.0.0
servers:
  - {server: landing, type: local, format: csv, path: "landing/{partition}.csv"}
schema:
  - name: parcels
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - name: sent
        logicalType: timestamp
        logicalTypeOptions: {timezone: true, defaultTimezone: Europe/Berlin, minimum: "2026-05-04T00:30:00"}
        partitioned: true
      - name: "it's `odd`"
        logicalType: string
        enum: [{value: 'a\b'}, {value: "it's"}, {value: "${x}"}, {value: "é😀"}]
        logicalTypeOptions: {maxLength: 3}
        quality:
          - {id: shares, type: custom, engine: tidegate, implementation: {drift: shares, tolerance: 0.1, baseline: 3}}
          - {id: nulls, type: custom, engine: tidegate, implementation: {drift: nulls, tolerance: 0.5, baseline: 3}}
          - {id: missing, metric: missingValues, arguments: {missingValues: [null, N/A]}, mustBeLessThan: 30, unit: percent}
      - {name: code, logicalType: string, required: true, logicalTypeOptions: {pattern: '^[[:upper:]]\d+$'}}
      - name: weight
        logicalType: number
        logicalTypeOptions: {minimum: 0, multipleOf: 0.1, format: f32}
      - name: price
        logicalType: number
        physicalType: decimal(10,2)
        logicalTypeOptions: {multipleOf: 0.05}
        quality:
          - {id: mean, type: custom, engine: tidegate, implementation: {drift: mean, tolerance: 0.2, baseline: 3}}
      - {name: parent, logicalType: integer, relationships: [{to: parcels.id}]}
      - {name: note, logicalType: string, physicalType: varchar(200)}
    quality:
      - {id: rows, type: custom, engine: tidegate, implementation: {drift: rows, tolerance: 0.2, baseline: 3}}
      - {id: few, metric: rowCount, mustBeLessThan: 4}
      - {id: early, type: sql, query: "select count(*) from {object} where sent::date < {partition} or code = 'R\\1'", mustBe: 0}
      - {id: joined, type: sql, query: "select count(*) from parcels a join parcels b on a.parent = b.id and a.weight = b.weight", mustBe: 0}
      - {id: crashes, type: sql, query: "select max(code::int) from {object}", mustBe: 0}
      - {id: soda, type: custom, engine: soda, implementation: x}
