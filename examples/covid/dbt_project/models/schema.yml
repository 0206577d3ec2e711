sources:
  - name: csse
    description: The COVID-19 Data Repository by CSSE at Johns Hopkins University, under CC BY 4.0.
    tables:
      - name: daily_reports

models:
  - name: stg_csse__daily_reports
    description: One row per report and place, with empty counts as zero.
  - name: cases_by_country
    description: One row per report and country.
