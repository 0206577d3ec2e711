sources:
  - name: desk
    tables: [{name: members}, {name: visits}]

exposures:
  - name: sheet
    type: application
    owner: {name: marketing}
    depends_on: [ref('member_visits')]
    config: {meta: {tidegate: {copy: exports/visits.xlsx}}}
  - name: lake
    type: application
    owner: {name: marketing}
    depends_on: [ref('member_visits')]
    config: {meta: {tidegate: {copy: exports/visits.parquet}}}
  - name: cube
    type: application
    owner: {name: marketing}
    depends_on: [ref('member_visits')]
    config: {meta: {tidegate: {copy: "exports/cube.duckdb#visits"}}}
  - name: mailer
    type: application
    owner: {name: marketing}
    depends_on: [ref('member_visits')]
    config: {meta: {tidegate: {copy: exports/visits.csv, side_effects: true, after_delivery: {command: [sh, -c, "echo sent >> sent.log"]}}}}
  - name: own_sheet
    type: application
    owner: {name: marketing}
    depends_on: [ref('member_visits')]
    config: {meta: {tidegate: {copy: theirs/visits.csv, managed: false}}}
