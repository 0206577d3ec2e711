apiVersion: v3.2.0
kind: DataContract
id: receipts
version: 1.0.0
team: {name: tills}
servers:
  - {server: landing, type: local, format: csv, path: "landing/receipts/{partition}*.csv"}
schema:
  - name: receipts
    description: One row for each receipt.
    properties:
      - {name: receipt, logicalType: string, primaryKey: true}
      - {name: day, logicalType: date, partitioned: true}
      - {name: branch, logicalType: string, required: true, relationships: [{to: branches.branch}]}
      - name: state
        logicalType: string
        required: true
        enum: [{value: paid, description: Settled.}, {value: open, description: Not settled yet.}]
      - {name: amount, logicalType: number, physicalType: "decimal(10,2)", required: true}
