start: 2020-01-22
# These reports keep changing, and at `normal` each change would wait for an answer. See README.md.
monitors: {sensitivity: record}
teams:
  data-intake:
    notify: [console]
  analytics:
    notify: [console]
