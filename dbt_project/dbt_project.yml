name: commerce
profile: commerce

flags:
  send_anonymous_usage_stats: false

models:
  commerce:
    +materialized: view
    marts:
      +materialized: table
