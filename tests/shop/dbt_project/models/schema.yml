sources:
  - name: tills
    tables:
      - name: receipts
      - name: branches

exposures:
  - name: ledger_sheet
    type: application
    owner: {name: finance}
    depends_on: [ref('takings')]
    config:
      meta:
        tidegate: {copy: exports/takings.csv}
