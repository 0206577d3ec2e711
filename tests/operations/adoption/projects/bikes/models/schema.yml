sources:
  - name: city
    tables:
      - {name: hires, config: {meta: {external_location: "data/hires/*.csv"}}}
      - {name: docks, config: {meta: {external_location: data/docks.csv}}}

exposures:
  - name: sheet
    type: application
    owner: {name: council}
    depends_on: [ref('daily_use')]
    config: {meta: {tidegate: {copy: exports/use.csv}}}
