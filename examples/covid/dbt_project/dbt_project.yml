name: covid
profile: covid

flags:
  send_anonymous_usage_stats: false
