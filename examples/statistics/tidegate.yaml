# The official statistics of a complaints service.
start: 2026-01-01
monitors: {sensitivity: normal}
teams:
  casework: {notify: [console]}
  finance: {notify: [console]}
  front-desk: {notify: [console]}
  geography: {notify: [console]}
  operations: {notify: [console]}
  personnel: {notify: [console]}
  policy: {notify: [console]}
  press-office: {notify: [console]}
  statistics: {notify: [console]}
  tribunal: {notify: [console]}
