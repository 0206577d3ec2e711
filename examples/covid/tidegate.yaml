start: 2020-01-22
teams:
  data-intake:
    notify: [console]
  analytics:
    notify: [console]
