sources:
  - name: field
    config:
      meta: {external_location: "../drop/{name}/*/*.parquet"}
    tables:
      - name: readings
        config:
          external_location: "read_csv('../drop/readings/*/*.csv', hive_partitioning = false)"
        columns:
          - {name: reading_id, data_tests: [unique, not_null]}
      - name: visits
      - name: stations
        config: {external_location: ../drop/stations.json}
      - name: skies
        config:
          external_location: "read_csv('../drop/skies.csv', nullstr = 'n/a')"
