# Settings that use what the examples do not, to be spoiled. Nothing is ever sent to these addresses.
start: 2026-05-01
timezone: Europe/Berlin
select: tag:daily
landing: {receipts: incoming}
memory_limit: 2GB
run_at: "06:30"
ledger: postgresql://127.0.0.1/ledger
store: s3://bucket/store
s3: {endpoint: "http://127.0.0.1:9000", cache_limit: 1GB}
workers: {broker: "redis://127.0.0.1/0", dagster: "postgresql://127.0.0.1/dagster", chunk: 10}
spark: {master: "local[2]", conf: {spark.executor.memory: 1g}}
teams:
  tills:
    notify: [{slack: "http://127.0.0.1/slack"}, {email: tills@example.com}, {webhook: "http://127.0.0.1/hook"}]
    escalate_after: {page: 15min, tell: 4h}
alerts:
  repeat_after: 7d
  levels: [{table: "tak*", tier: 1, level: page}]
  smtp: {host: 127.0.0.1, sender: tidegate@example.com}
incidents: {severity: {SEV1: {tier: 1, error_percent: 2}}, watch_days: 30}
lineage:
  transports: {catalog: {type: http, url: "http://127.0.0.1:5000"}}
  aliases: {takings: [{namespace: lake, name: takings}]}
governance: {audit_years: 7}
access: {hash_key: made-up-for-this-test, roles: {tills: {clearance: internal, tables: {takings: {rows: "town = 'Ely'", masks: {town: hash}}}}}}
site: {scores: {weights: {completeness: 0.5, accuracy: 0.5}}, cost: {compute_hour: 1.5}}
environments: {production: {mode: observe}}
