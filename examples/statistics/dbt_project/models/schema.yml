sources:
  - name: case_system
    tables:
      - name: regions
      - name: populations
      - name: offices
      - name: case_types
      - name: time_targets
      - name: cases
      - name: outcomes
      - name: hearings
      - name: appeals
      - name: awards
      - name: staffing

exposures:
  - name: regional_table
    description: The table that goes out with the quarterly bulletin.
    type: application
    owner: {name: press-office}
    depends_on: [ref('regional_figures')]
    config:
      meta:
        tidegate: {copy: exports/regional_figures.csv}

  - name: subject_table
    description: The table that goes out with the quarterly bulletin.
    type: application
    owner: {name: press-office}
    depends_on: [ref('subject_figures')]
    config:
      meta:
        tidegate: {copy: exports/subject_figures.csv}
