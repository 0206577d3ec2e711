apiVersion: v3.2.0
kind: DataContract
id: all_time
version: 1.0.0
team: {name: finance}
schema:
  - name: all_time
    properties:
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer}
