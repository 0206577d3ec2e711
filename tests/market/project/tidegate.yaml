start: 2026-05-01
settle_seconds: 0
teams:
  tills: {notify: [console]}
  finance: {notify: [console]}
