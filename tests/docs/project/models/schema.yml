sources:
  - name: shop
    config:
      meta: {external_location: "landing/{name}/*.csv"}
    tables:
      - name: sales
        columns: [{name: sale_id, data_tests: [unique, not_null]}]
      - name: payments
      - name: customers
        config: {external_location: landing/customers.csv}
        columns: [{name: customer_id, data_tests: [unique, not_null]}]

exposures:
  - name: finance_export
    type: application
    owner: {name: data}
    depends_on: [ref('daily_sales')]
    config: {meta: {tidegate: {copy: exports/finance.csv, columns: [sale_date, region, revenue]}}}
  - name: planning_sheet
    type: application
    owner: {name: data}
    depends_on: [ref('daily_sales')]
    config: {meta: {tidegate: {copy: exports/planning.csv, columns: [sale_date, region, revenue]}}}
  - name: invoices
    type: application
    owner: {name: data}
    depends_on: [ref('daily_sales')]
    config: {meta: {tidegate: {copy: exports/invoices.csv, columns: [sale_date, region, revenue], side_effects: true}}}
