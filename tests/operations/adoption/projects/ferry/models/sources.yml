sources:
  - name: port
    tables:
      - name: scans
        config: {event_time: boarded_at, meta: {external_location: "drop/*.csv"}}
