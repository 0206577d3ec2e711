start: 2026-05-01
settle_seconds: 0
monitors: {sensitivity: off}
teams:
  tills: {notify: [console]}
  finance: {notify: [console]}
