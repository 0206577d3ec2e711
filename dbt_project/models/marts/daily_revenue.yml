models:
  - name: daily_revenue
    description: One row per day and billing country. Finance reports from it.

exposures:
  - name: finance_flash_report
    description: The file that finance's morning report reads.
    type: application
    owner: {name: finance}
    depends_on: [ref('daily_revenue')]
    config:
      meta:
        tidegate: {copy: exports/finance/daily_revenue.csv, clearance: internal}
