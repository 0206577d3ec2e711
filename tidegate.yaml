# The commerce example: a web shop that sells in EUR. Paths are relative to this file, and days are in UTC.
start: 2026-10-01
monitors: {sensitivity: normal}
teams:
  shop:
    notify: [console]
  payments:
    notify: [console]
  analytics:
    notify: [console]
  finance:
    notify: [console]
  marketing:
    notify: [console]
# Who is woken when a tier 1 product is blocked. A real project names a PagerDuty route here.
alerts:
  on_call: [console]
# Try one with: tidegate query "from fct_orders" --role marketing_germany
access:
  roles:
    finance:
      description: Every product, with costs and without customers.
      clearance: confidential
    marketing_germany:
      description: German orders, without customers or costs.
      tables:
        fct_orders: {rows: "country = 'DE'"}
        daily_revenue: {rows: "country = 'DE'"}
