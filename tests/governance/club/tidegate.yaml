start: 2026-05-01
settle_seconds: 0
teams:
  desk: {notify: [console]}
  marketing: {notify: [console]}
