# Every row keeps the number of its file, so what a reader has shows exactly what it was built from.
sources:
  - name: tills
    tables:
      - name: sales
      - name: rates

exposures:
  - name: totals_export
    type: application
    owner: {name: finance}
    depends_on: [ref('totals')]
    config: {meta: {tidegate: {copy: share/totals.csv}}}
  - name: own_sheet
    type: application
    owner: {name: finance}
    depends_on: [ref('totals')]
    config: {meta: {tidegate: {copy: own/totals.csv, managed: false, provisional: true}}}
