apiVersion: v3.2.0
kind: DataContract
id: permissions
version: 1.0.0
team: {name: desk}
schema:
  - name: permissions
    properties:
      - {name: member, logicalType: string, primaryKey: true, classification: personal}
      - {name: purpose, logicalType: string, primaryKey: true}
      - {name: granted, logicalType: boolean}
