apiVersion: v3.2.0
kind: DataContract
id: members
version: 1.0.0
team: {name: desk}
servers:
  - {server: landing, type: local, format: csv, path: "landing/members.csv"}
schema:
  - name: members
    properties:
      - name: member_id
        logicalType: string
        primaryKey: true
        classification: personal
        logicalTypeOptions: {pattern: '^M\d{5}$', maxLength: 6}
      - {name: email, logicalType: string, unique: true, classification: personal, logicalTypeOptions: {format: email}}
      - {name: name, logicalType: string, required: true, classification: personal}
      - {name: born, logicalType: date, classification: personal}
      - {name: town, logicalType: string}
      - {name: newsletter, logicalType: boolean}
