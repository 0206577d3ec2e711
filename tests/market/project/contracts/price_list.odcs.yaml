apiVersion: v3.2.0
kind: DataContract
id: price_list
version: 1.0.0
team: {name: finance}
schema:
  - name: price_list
    properties:
      - {name: file, logicalType: integer, required: true}
      - {name: amount, logicalType: integer}
