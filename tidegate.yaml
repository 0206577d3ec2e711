# The commerce example: a web shop that sells in EUR. Paths are relative to this file, and days are in UTC.
start: 2026-10-01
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
